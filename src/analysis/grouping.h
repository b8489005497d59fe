/* Rule 1: the driver calls under one runtime call count as one call, gaps included. This blames
 * each driver call, and hands the outcome to the rules, the totals and the observer. */
#pragma once

#include "analysis/blame/observing.h"
#include "analysis/findings/registry.h"
#include "analysis/idle/idle.h"
#include "analysis/ranks/pass/rank_pass.h"
#include "analysis/steps/stepping.h"
#include "analysis/summaries/totals.h"

struct sb_grouped_thread {
    struct sb_group *group; /* the user's call that is being put together */
    /* The start of the first of its calls that the filters let through, and the end of the last. */
    uint64_t first_counted_ns;
    uint64_t last_counted_ns;
};

/* All zeros but the pointers is empty. */
struct sb_call_grouping {
    struct sb_tracker *tracker;
    struct sb_totals *totals;
    struct sb_rules *rules;
    struct sb_observing *observing;
    struct sb_idling *idling;
    struct sb_stepping *stepping;
    struct sb_rank_pass *rank;
    SB_LIST(struct sb_grouped_thread) threads;
};

/* Blames a driver call, and adds the user's call to the totals once that is complete. */
void sb_blame_call(struct sb_call_grouping *grouping, const struct sb_call *call);

/* Likewise for the waits outside CUDA that were over by a time. */
void sb_blame_outside_waits(struct sb_call_grouping *grouping, uint64_t by_ns);

/* Completes each thread's last call. The caller frees `threads` when it has read them. */
void sb_end_grouping(struct sb_call_grouping *grouping);
