/* A track of steps for each process that has them. */
#pragma once

#include "report/perfetto/tracks.h"

void sb_draw_steps(struct sb_tracks *tracks, const struct sb_result *result);
