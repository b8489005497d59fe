/* Runs every rule of rules.def. rule.h says what each hook is given. */
#pragma once

#include "analysis/findings/kernel_code.h"

/* The rules' state for one process. */
struct sb_rules;

/* What the pointers lead to must outlive it. */
struct sb_rules *sb_rules_begin_process(struct sb_tracker *tracker, const struct sb_fault *fault,
                                        struct sb_nominees *nominees);
void sb_rules_take_record(struct sb_rules *rules, const union sb_record *record);

/* The call's own parts are those of `blamed` from `first_part` on. */
void sb_rules_take_call(struct sb_rules *rules, const struct sb_call *call,
                        const struct sb_origin *origin, const struct sb_blamed *blamed,
                        size_t first_part, const struct sb_host_time *host, bool is_warmup);
void sb_rules_take_op(struct sb_rules *rules, const struct sb_op *op);

/* Frees `rules`. */
void sb_rules_end_process(struct sb_rules *rules);

/* Also merges the processes' findings, and ranks them. */
void sb_rules_finish(struct sb_result *result, const struct sb_analysis_options *options,
                     struct sb_nominees *nominees);
