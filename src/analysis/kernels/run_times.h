/* Estimates from marks when each operation ended, how long it ran, and how far that can be off. */
#pragma once

#include "analysis/kernels/kinds.h"

/* How many of them an error that averages out is allowed for. */
#define SB_STANDARD_DEVIATIONS 3

/* Sets worked_until_ns in each operation, and `own` in those whose end is not known. Predecessors
 * come first, and any that is not among them must have its worked_until_ns already. */
void sb_estimate_run_times(struct sb_work_kinds *kinds, const struct sb_timed_op *ops,
                           size_t count);
