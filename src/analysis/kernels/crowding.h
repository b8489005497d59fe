/* A kernel that could have started may yet have waited for room on the GPU, which marks cannot tell
 * from running. */
#pragma once

#include "analysis/kernels/batch.h"
#include "analysis/timeline/timeline.h"

/* Adds to each estimated kernel's doubt the time for which other streams' kernels filled its GPU.
 */
void sb_doubt_crowded_runs(struct sb_timeline *timeline, const struct sb_timed_op *batch,
                           size_t count);
