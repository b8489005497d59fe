/* All that is known of one process's calls and GPU work while they may still be blamed. */
#pragma once

#include "analysis/operations/call.h"
#include "analysis/timeline/end_times.h"
#include "analysis/timeline/loading.h"

struct sb_thread_state {
    bool is_open;
    struct sb_call open;
    uint64_t last_returned; /* by sb_window_call's number */
    struct sb_host_place last_gpu_call;
    bool polls;
    bool polls_eagerly;
    bool does_more_than_poll;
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

struct sb_tracker {
    struct sb_input *input;
    struct sb_timeline timeline;
    struct sb_loading loading;
    struct sb_baselines baselines;
    SB_LIST(struct sb_thread_state) threads;

    /* The calls that have returned and are not yet blamed, in order of return. */
    SB_LIST(struct sb_call) window;
    /* How many calls have left the window. */
    uint64_t blamed_count;
    /* How many of those still in it have been learnt from and judged. */
    size_t studied;

    SB_LIST(struct sb_long_call) long_calls;
    /* When managed memory was moving to the GPU, as CUPTI tells. */
    SB_LIST(struct sb_interval) migrations;
    /* The time in start-up calls so far. */
    uint64_t startup_ns;
};

/* Calls are numbered from 1 in order of return. NULL for one that has left the window, or for 0. */
static inline struct sb_call *sb_window_call(struct sb_tracker *tracker, uint64_t number)
{
    return number > tracker->blamed_count
               ? &tracker->window.items[number - tracker->blamed_count - 1]
               : NULL;
}
