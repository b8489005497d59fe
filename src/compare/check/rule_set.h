/* Sets of the names that end a line of `check`: the findings' rules, and its own criteria. */
#pragma once

#include "support/error.h"

#include <stddef.h>
#include <stdint.h>

typedef uint64_t sb_rule_set;

enum {
    SB_RULE_BUDGET = 1,
    SB_RULE_MAX_STALL = 2,
    SB_RULE_NEW_SYNC = 4,
    SB_RULE_IDLE_BUDGET = 8,
    SB_RULE_MEDIAN_STEP = 16,
    SB_RULE_P99_STEP = 32,
};

/* These are about no one line, so no allow-list applies to them. */
#define SB_STEP_CRITERIA ((sb_rule_set)(SB_RULE_MEDIAN_STEP | SB_RULE_P99_STEP))
#define SB_CRITERIA                                                                                \
    (SB_STEP_CRITERIA | SB_RULE_BUDGET | SB_RULE_MAX_STALL | SB_RULE_NEW_SYNC | SB_RULE_IDLE_BUDGET)
#define SB_ALL_RULES UINT64_MAX

/* The set of just this rule; empty if there is none of that name. */
sb_rule_set sb_rule_named(const char *name, size_t bytes);

/* Of a set's first rule; NULL if it has none. */
const char *sb_rule_name(sb_rule_set set);

/* Adds the rules of a list split by commas or spaces. Returns 0, or a negative errno with a
 * message that names the likely rule. */
int sb_parse_rules(const char *list, sb_rule_set *set, struct sb_error *error);
