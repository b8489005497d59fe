/* Merges one process's stalls into its job's. */
#pragma once

#include "analysis/partial/merge_fields.h"
#include "analysis/summaries/totals.h"

/* Processes must come in order. `from` is still to be freed. */
void sb_merge_stalls(struct sb_merge_index *index, struct sb_tallies *into,
                     struct sb_tallies *from);
