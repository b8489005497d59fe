/* One of the driver's calls, as the analysis follows it. */
#pragma once

#include "analysis/operations/operation.h"

/* Another thread's call, which kept a lock of the driver's. */
struct sb_holder {
    struct sb_host_place place;
    enum sb_action action;
    bool copies_pageable;
    bool downloads;
};

/* Rule 2: how a call relates to earlier work. */
enum sb_wait {
    SB_WAIT_NONE,
    SB_WAIT_MAY,     /* for its `awaited`, if the evidence shows it */
    SB_WAIT_SURE,    /* it returned only after all of its `awaited` had ended */
    SB_WAIT_UNENDED, /* it returned, or has yet to, with some of its `awaited` pending */
    SB_WAIT_QUEUE,   /* for room in a full queue, behind its `oldest` */
};

/* A driver call, from its entry until it has been blamed. */
struct sb_call {
    struct sb_call_record entry; /* its range is one of sb_name_range's */
    struct sb_return_record exit;
    uint32_t defined_range; /* format 1: the range as the recording defines it */
    uint32_t forward_stack; /* with SB_CALL_BACKWARD */
    enum sb_action action;
    enum sb_scope scope;
    uint32_t traits; /* the call table's flags for the driver call */
    enum sb_wait wait;
    bool waits_for_own_op;      /* CUDA_LAUNCH_BLOCKING */
    uint32_t uncached_stack_ns; /* as estimated at its entry */
    uint32_t mark_ns;           /* likewise, should it get one */
    struct sb_op *op;           /* what it enqueued */
    struct sb_op *awaited;      /* it can wait for this one's predecessors */
    struct sb_op *oldest; /* in its stream, if so many were pending that the queue may be full */
    size_t queue_depth;
    uint64_t baseline_ns;
    uint64_t previous; /* the thread's call before this, by sb_window_call's number */

    /* These three are for polls, and polling_loops.c sets them. */
    uint32_t joined; /* how many earlier pieces of its loop it has taken over */
    bool is_taken_over;
    bool is_turn; /* it is one turn of a loop that makes other calls too */
};

static inline bool sb_call_is_loop(const struct sb_call *call)
{
    return call->action == SB_ACTION_POLL && (call->exit.detail.poll.polls > 1 || call->is_turn);
}

static inline uint64_t sb_call_ns(const struct sb_call *call)
{
    return call->exit.return_ns - call->entry.entry_ns;
}

static inline bool sb_call_copies_pageable(const struct sb_call *call)
{
    const struct sb_copy_detail *copy = &call->entry.detail.copy;
    return call->action == SB_ACTION_COPY && (copy->source_kind == SB_MEMORY_PAGEABLE ||
                                              copy->destination_kind == SB_MEMORY_PAGEABLE);
}

static inline struct sb_holder sb_call_as_holder(const struct sb_call *call)
{
    bool copies_pageable = sb_call_copies_pageable(call);
    return (struct sb_holder){
        .place = {call->entry.stack, call->entry.api},
        .action = call->action,
        .copies_pageable = copies_pageable,
        .downloads = copies_pageable && call->entry.detail.copy.source_kind != SB_MEMORY_PAGEABLE,
    };
}

static inline bool sb_call_is_startup(const struct sb_call *call)
{
    return (call->action >= SB_ACTION_START_DRIVER && call->action <= SB_ACTION_COMPILE) ||
           call->entry.flags & SB_CALL_FIRST_LAUNCH;
}
