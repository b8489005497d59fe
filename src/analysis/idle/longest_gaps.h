/* Keeps the few longest gaps in the GPU's work, with what the host did during each. */
#pragma once

#include "analysis/input/host_stretch.h"
#include "analysis/input/input.h"

/* Takes a process's idle stretches in order of time. `gap` starts as zeros, and holds the one that
 * is still growing. */
void sb_add_to_gap(const struct sb_input *input, struct sb_long_gap *gap,
                   const struct sb_host_stretch *stretch);

/* Hands the gap over to the result if it is among the longest, and leaves it as zeros. */
void sb_end_gap(struct sb_result *result, struct sb_long_gap *gap);
