/* Runs every rule. The pass calls these; rule.h says what each hook is given. */
#pragma once

#include "analysis/findings/rule.h"

void sb_rules_begin_process(struct sb_pass *pass);
void sb_rules_take_record(struct sb_pass *pass, const union sb_record *record);

/* The call's own parts are those of `blamed` from `first_part` on. */
void sb_rules_take_call(struct sb_pass *pass, const struct sb_call *call,
                        const struct sb_origin *origin, const struct sb_blamed *blamed,
                        size_t first_part);
void sb_rules_take_op(struct sb_pass *pass, const struct sb_op *op);
void sb_rules_end_process(struct sb_pass *pass);

/* Also merges the processes' findings, and ranks them. */
void sb_rules_finish(struct sb_result *result, const struct sb_analysis_options *options);
