/* Finds the waits that one call lost and another gained. */
#pragma once

#include "compare/change.h"

/* Fills the diff's moves, and each change's moved_in_ns and moved_out_ns. */
void sb_find_moves(struct sb_diff *diff);
