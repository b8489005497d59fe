/* The state of the one pass over a process's records, which its stages share. */
#pragma once

#include "analysis/summaries/devices.h"
#include "analysis/summaries/totals.h"
#include "analysis/timeline/end_times.h"
#include "analysis/timeline/loading.h"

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
    enum sb_action action;
    enum sb_scope scope;
    uint32_t traits; /* the call table's flags for the driver call */
    enum sb_wait wait;
    bool waits_for_own_op; /* CUDA_LAUNCH_BLOCKING */
    struct sb_op *op;      /* what it enqueued */
    struct sb_op *awaited; /* it can wait for this one's predecessors */
    struct sb_op *oldest;  /* in its stream, if so many were pending that the queue may be full */
    size_t queue_depth;
    uint64_t baseline_ns;
    uint64_t previous; /* the thread's call before this, by sb_window_call's number */

    /* Polls only; loops.c's. */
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

struct sb_thread_state {
    bool is_open;
    struct sb_call open;
    uint64_t last_returned; /* by sb_window_call's number */
    struct sb_host_place last_gpu_call;
    uint64_t first_counted_ns; /* the span of its calls that the filters let through */
    uint64_t last_counted_ns;
    bool polls;
    bool polls_eagerly;
    bool does_more_than_poll;
    struct sb_group *group; /* grouping.c's */
};

/* A call that took long enough to have held up another thread's. */
struct sb_long_call {
    uint32_t thread;
    struct sb_holder what;
    uint64_t entry_ns;
    uint64_t return_ns;
};

struct sb_interval {
    uint64_t start_ns;
    uint64_t end_ns;
};

/* waiting.c's and faults.c's */
struct sb_exit_state {
    bool exited;
    bool is_unwatched;
    struct sb_fault fault; /* its error is NULL if there was none */
    bool has_listed_fault;
    uint32_t faulted_device;
    uint64_t ops_before_fault; /* the sequence of the last one */
};

struct sb_pass {
    const struct sb_definitions *definitions;
    struct sb_names names;
    struct sb_timeline timeline;
    struct sb_loading loading;
    struct sb_baselines baselines;
    struct sb_devices devices;
    struct sb_totals *totals;
    struct sb_process *process;       /* may move while the pass is paused */
    void **rule_states;               /* findings/rules.c's */
    struct sb_replay *replay;         /* likewise; the rules share it */
    struct sb_host_gains *host_gains; /* likewise */
    struct sb_observing *observing;   /* observing.c's */
    struct sb_ranges *ranges;         /* ranges.c's */
    struct sb_exit_state ending;

    SB_LIST(struct sb_thread_state) threads;
    SB_LIST(struct sb_call) window; /* returned and not yet blamed, in order of return */
    uint64_t blamed_count;          /* how many have left it */
    size_t studied;                 /* how many still in it were learnt from and judged */
    uint64_t studied_ops;           /* likewise, the sequence of the last operation */
    size_t next_room_at_activities; /* window.c's */
    SB_LIST(struct sb_long_call) long_calls;
    SB_LIST(struct sb_interval) migrations;

    uint64_t from_ns; /* the filter's bounds, on the recording's clock */
    uint64_t to_ns;
    uint64_t now_ns; /* the latest time on record so far */
    uint64_t startup_ns;
    bool takes_activities;
    bool cupti_traces; /* even if its activity records are ignored */
    struct sb_end_record end;
};

/* Calls are numbered from 1 in order of return. NULL for one that has left the window, or for 0. */
static inline struct sb_call *sb_window_call(struct sb_pass *pass, uint64_t number)
{
    return number > pass->blamed_count ? &pass->window.items[number - pass->blamed_count - 1]
                                       : NULL;
}

/* Whether the report's filters let a call through. */
static inline bool sb_pass_selects(struct sb_pass *pass, uint32_t range, uint64_t entry_ns,
                                   uint64_t return_ns)
{
    return return_ns >= pass->from_ns && entry_ns < pass->to_ns &&
           sb_name_range(&pass->names, range).selected;
}
