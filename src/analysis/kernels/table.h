/* Makes the result's kernels and their groups from all processes' tallies. */
#pragma once

#include "analysis/kernels/tally.h"

/* Once the result has its shared GPUs and its findings. */
void sb_make_kernel_table(struct sb_kernel_tallies *tallies, struct sb_result *result);
