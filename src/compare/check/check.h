/* Holds a result against what a project will accept. */
#pragma once

#include "compare/check/allow_list.h"

#include <stdio.h>

/* A time, or a share of the run. */
struct sb_limit {
    bool is_percent;
    double percent;
    uint64_t ns;
};

struct sb_criteria {
    sb_rule_set rules; /* the forbidden findings, and which of the next six apply */
    struct sb_limit budget;
    struct sb_limit max_stall;
    struct sb_limit idle_budget; /* a share is of the time in which the GPU was at work or idle */
    uint64_t median_step_ns;
    uint64_t p99_step_ns;
    const struct sb_result *baseline;
    struct sb_allow_list allowed;
    bool allow_incomplete;
};

/* Writes a `file:line: message` line for each violation, and returns their count. */
size_t sb_check(const struct sb_result *result, struct sb_criteria *criteria, FILE *out);

/* Why the result cannot be held against the budget for idle time, or NULL. */
const char *sb_why_idle_is_unknown(const struct sb_result *result,
                                   const struct sb_criteria *criteria);

/* Likewise for the budgets for steps. */
const char *sb_why_steps_are_unknown(const struct sb_result *result);

/* What a stall's share is of. Stalls are sums over the processes, so this is one too. */
uint64_t sb_summed_run_ns(const struct sb_result *result);

/* False if the program got no further than starting CUDA, as on a machine without a GPU. */
bool sb_used_the_gpu(const struct sb_result *result);
