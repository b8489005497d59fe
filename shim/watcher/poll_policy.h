/* Decides how long the watcher sleeps between polls. It knows no clock and no driver. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SB_SLEEP_UNTIL_WOKEN UINT64_MAX

/* What the watcher saw in the pass that it has just made. */
struct sb_poll_policy_input {
    uint64_t now_ns;
    uint64_t own_cpu_ns;          /* that the watcher has used so far */
    uint64_t last_active_ns;      /* when a thread last entered or left a call */
    uint64_t stalled_since_ns;    /* 0 if no thread is stalled */
    uint64_t unstalled_active_ns; /* when a thread that is not stalled last did so */
    bool in_call;
    bool expects_wait;
    bool expected_stall; /* a stalled thread is in a call that was likely to wait */
    bool was_woken;      /* by a call that is likely to wait */
    bool completed;
    bool pending;
    bool shares_marks; /* launches are short, and each poll costs them some marks */
    bool shares_core;
    bool may_spin;
    bool may_spin_briefly; /* a waiter on its core spins anyway */
};

/* Which of the program's calls cut a sleep short, at the cost of a system call. */
enum sb_waking {
    SB_WAKE_FOR_NONE,
    SB_WAKE_FOR_WAITS,
    SB_WAKE_FOR_ANY,
};

struct sb_poll_interval {
    uint64_t ns; /* 0 to poll again at once */
    enum sb_waking waking;
    /* So many more sleeps of that length follow with no poll, unless a thread stalls meanwhile. */
    unsigned repeats;
};

/* All zeros at first. */
struct sb_poll_policy {
    uint64_t last_pass_ns;
    uint64_t last_cpu_ns;
    uint64_t excess_cpu_ns; /* that it has used beyond its share of a core */
    uint64_t stall_ns;      /* the start of the stall that the next three fields describe */
    uint64_t completed_ns;
    uint64_t gaps_ns[2]; /* between its latest completions */
    unsigned completions;
    uint64_t credit_ns;      /* how long it may still spin between stalls */
    uint64_t alert_until_ns; /* until then it expects a stall, and keeps its sleeps short */
    uint64_t burst_ns;       /* when it last began to spin briefly */
    uint64_t until_burst_ns; /* once it is beyond its share */
    unsigned short_waits;    /* seen since the last long one */
    unsigned calm_passes;    /* made while it expected a stall, and found none */
    uint16_t phase;          /* of the slow polls, when they last began */
    uint16_t burst_phase;
    bool was_slow;
    bool spun;
};

struct sb_poll_interval sb_poll_policy_next(struct sb_poll_policy *policy,
                                            const struct sb_poll_policy_input *input);
