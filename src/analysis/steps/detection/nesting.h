/* Decides which of two loops is the step. By the order of calls alone, layers in a step look like
 * steps in an epoch, and an optimizer after four batches like a log line after ten. */
#pragma once

#include "analysis/steps/detection/loops.h"

enum sb_nesting {
    SB_NESTING_APART,           /* they run at different times, or take turns */
    SB_NESTING_INNER_IS_STEP,   /* the outer is an epoch, or something done now and then */
    SB_NESTING_INNER_IS_LOGGED, /* that shows it to be the step, whatever else is around it */
    SB_NESTING_INNER_IS_PART,   /* of the outer's turn */
};

/* Sets each loop's is_nested, which the next function needs. */
void sb_find_nested_loops(sb_loops *loops);

/* `inner` must come before `outer` in `loops`. */
enum sb_nesting sb_judge_nesting(const struct sb_markers *markers, const sb_loops *loops,
                                 const struct sb_loop *inner, const struct sb_loop *outer);
