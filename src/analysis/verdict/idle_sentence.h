/* Weighs the GPU's idle time, and says in one sentence what it waited for. */
#pragma once

#include "analysis/verdict/sentence.h"
#include "result/steady_state.h"

/* Idle time that one change would deal with. */
struct sb_idle_culprit {
    const struct sb_idle_line *line; /* its largest */
    const struct sb_site *site;
    enum sb_host_activity activity;
    enum sb_host_kind kind; /* of most of it */
    bool is_anywhere;       /* it stops the thread at whatever line that is on */
    uint64_t ns;
    uint64_t gaps;
};

/* All its times are summed over the processes, and leave out time inside CUDA calls, which the
 * stalls have. All zeros where there are no samples. */
struct sb_idle_balance {
    uint64_t run_ns;
    uint64_t working_ns; /* the GPU's busy and idle time, without what is paid once */
    uint64_t idle_ns;    /* the idle part of that, with the time inside calls */
    uint64_t recurring_ns;
    uint64_t rare_ns;
    struct sb_idle_culprit recurring; /* the largest that comes up again and again */
    struct sb_idle_culprit rare;      /* the largest that does not */
    uint64_t once_ns;                 /* imports, and compiling for the first time */
    struct sb_idle_culprit once;
    struct sb_steady_state steady; /* all zeros unless only those steps were weighed */
};

/* With `steady`, the result must be a view of those steps, in which nothing is paid only once. */
struct sb_idle_balance sb_weigh_idle(const struct sb_result *result, struct sb_steady_state steady);

/* Returns the line that it names. */
const struct sb_site *sb_say_idle(struct sb_draft *draft, const struct sb_idle_balance *balance,
                                  const struct sb_idle_culprit *culprit);
void sb_say_paid_once(struct sb_draft *draft, const struct sb_idle_balance *balance);
