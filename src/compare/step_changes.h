/* Compares the typical steps of two runs, which may have any number of them. */
#pragma once

#include "compare/change.h"

/* Whether the result has a step after warm-up. */
bool sb_has_steady_steps(const struct sb_result *result);

/* The stalls and the idle time must have been paired. */
void sb_compare_steps(struct sb_diff *diff);
