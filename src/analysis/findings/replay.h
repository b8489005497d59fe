/* Runs a process's calls again, in several lanes at once, each without some of its waits. The host
 * keeps its time between calls and each call's own cost, and each operation keeps its duration. */
#pragma once

#include "analysis/findings/replay_clocks.h"

/* Up to this size, the time that a copy was seen to take is mostly the round trip to the GPU. */
#define SB_SMALL_COPY_BYTES 65536

struct sb_replay_thread {
    struct sb_clock lead; /* how much sooner than on record it gets to its next call */
    uint64_t returned_ns; /* from its last call; 0 before its first */
    uint64_t overhead_ns; /* ours, since then */
    uint64_t waits_seen;  /* the process's count by then */
};

struct sb_replay {
    struct sb_clocks clocks;
    SB_LIST(struct sb_replay_thread) threads;
    struct sb_clock last_wait; /* when the latest synchronization or blocking copy began */
    uint32_t last_thread;
    uint64_t calls;
    uint64_t waits;
    uint64_t longer_ns[SB_LANES]; /* how much longer the last call waited than on record */
};

struct sb_saving {
    uint64_t ns;
    uint64_t low_ns;
    uint64_t high_ns;
};

void sb_replay_begin(struct sb_replay *replay, const struct sb_pass *pass);
void sb_replay_free(struct sb_replay *replay);

/* From here on the lane departs from the native run. It is one in use, or the next. */
void sb_replay_restart_lane(struct sb_replay *replay, size_t lane);

/* Takes each call once it is blamed. In the lanes whose bits are set in `deferring` it does not
 * wait. Returns whether it can wait at all, in which case `longer_ns` describes it. */
bool sb_replay_call(struct sb_replay *replay, struct sb_pass *pass, const struct sb_call *call,
                    uint32_t deferring);

/* How much sooner than natively the GPU has finished and the host has reached its last wait. What
 * the host does after that is taken to need the results. */
struct sb_saving sb_replay_saving(const struct sb_replay *replay, size_t lane);

/* The same if it needs none, up to the recording's end at `exit_ns`. */
uint64_t sb_replay_saving_by_exit(const struct sb_replay *replay, size_t lane, uint64_t exit_ns);
