/* Keeps the slowest of any number of slow steps, and totals for all of them by their main cause. */
#pragma once

#include "analysis/steps/breakdown.h"

/* All zeros is empty. */
struct sb_slow_steps {
    SB_LIST(struct sb_kept_slow_step) kept;
    SB_LIST(struct sb_slow_tally) groups;
};

/* `step` has no causes yet: `extra` has them. Steps must come in order. */
void sb_slow_steps_add(struct sb_slow_steps *slow, const sb_cause_table *causes,
                       struct sb_slow_step step, const sb_cause_times *extra);

/* Fills in the slow steps of `steps`, which must have its median, and lists at most `limit`. */
void sb_slow_steps_report(const struct sb_slow_steps *slow, const sb_cause_table *causes,
                          size_t limit, struct sb_steps *steps);
void sb_slow_steps_free(struct sb_slow_steps *slow);

/* Whether two lists of causes, each largest first, have the same main cause. */
bool sb_same_main_cause(const sb_step_causes *causes, const sb_step_causes *others);

/* For qsort: the most extra time first. */
int sb_compare_slow_steps(const void *left, const void *right);
int sb_compare_slow_groups(const void *left, const void *right);
