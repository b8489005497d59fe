/* A context feeds the GPU through a few hardware queues. Where more streams than that have work, a
 * kernel can stand in line behind another stream's, though the GPU has room for both. */
#pragma once

#include "analysis/timeline/baselines.h"
#include "analysis/timeline/timeline.h"

/* Unless CUDA_DEVICE_MAX_CONNECTIONS says otherwise. */
#define SB_HARDWARE_QUEUES 8

/* Sets a launch's `sharing_streams`. Call it once the launch is in its stream. */
void sb_count_sharing_streams(struct sb_timeline *timeline, struct sb_op *op);

/* For a kernel that marks alone have timed: until when it stood in line, or 0 if it did not. */
uint64_t sb_likely_queued_until_ns(struct sb_baselines *baselines, const struct sb_op *op);
