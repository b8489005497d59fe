/* A long process's totals on disk: its partial, as far as it had come when that was saved. */
#pragma once

#include "analysis/analysis.h"
#include "live/totals/disk_space.h"

/* Returns 0, or a negative errno with the last totals as they were. */
int sb_totals_save(const struct sb_partials *partials, struct sb_room room);

/* Adds the totals of the listed processes that the analysis does not have yet, after having those
 * of running ones brought up to date. Old totals are taken only where detail was dropped. Returns
 * how many processes have lost detail and have no totals. */
size_t sb_totals_load(struct sb_analysis *analysis, const struct sb_folder *listing);
