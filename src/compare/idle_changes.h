/* The part of a diff that is about the GPU's idle time. */
#pragma once

#include "compare/change.h"

/* Fills in the idle verdict and changes, where both runs have idle time by line. It also finds the
 * waits that moved from or to idle time, so it comes before the stalls' changes are judged. */
void sb_compare_idle(struct sb_diff *diff);
