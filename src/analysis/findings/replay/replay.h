/* Runs a process's calls again, in several scenarios at once, each without some waits or some cost.
 * The host otherwise keeps its time in and between calls, and each operation keeps its duration. */
#pragma once

#include "analysis/findings/replay/clocks.h"
#include "analysis/timeline/tracker.h"
#include "recording/reader/reader.h"

/* Up to this size, the time that a copy was seen to take is mostly the round trip to the GPU. */
#define SB_SMALL_COPY_BYTES 65536

struct sb_replay_thread {
    struct sb_clock lead; /* how much sooner than on record it gets to its next call */
    uint64_t returned_ns; /* from its last call; 0 before its first */
    uint64_t overhead_ns; /* ours, since then */
    uint64_t waits_seen;  /* the process's count by then */
    /* Host time since then that a scenario does without, for each that has a bit in `skipping`. */
    uint32_t skipping;
    uint64_t skipped_ns[SB_SCENARIOS];
};

/* How the scenarios depart from the record in one call. */
struct sb_replay_change {
    uint32_t deferring; /* a bit for each scenario in which it does not wait */
    uint32_t dropping;  /* and for each in which it is not made at all */
    uint32_t
        shortening; /* and for each in which its own cost is less, by that scenario's time below */
    uint64_t shortened_ns[SB_SCENARIOS];
};

struct sb_replay {
    struct sb_replay_change change; /* for the next call; the rules set it */
    struct sb_clock added;          /* to the recorded waits, so far */
    struct sb_clocks clocks;
    SB_LIST(struct sb_replay_thread) threads;
    struct sb_clock last_wait; /* when the latest synchronization or blocking copy began */
    /* When the work so far is done, and how long the GPU had none before that. These two have only
     * the likely reading. */
    struct sb_clock gpu_done;
    struct sb_clock gpu_idle;
    uint32_t last_thread;
    uint64_t calls;
    uint64_t launches; /* of kernels and graphs */
    uint64_t waits;
    uint64_t longer_ns[SB_SCENARIOS]; /* how much longer the last call waited than on record */
};

struct sb_saving {
    uint64_t ns;
    uint64_t low_ns;
    uint64_t high_ns;
};

void sb_replay_begin(struct sb_replay *replay, const struct sb_tracker *tracker);
void sb_replay_free(struct sb_replay *replay);

/* From here on the scenario departs from the native run. */
size_t sb_replay_add_scenario(struct sb_replay *replay);
void sb_replay_restart_scenario(struct sb_replay *replay, size_t scenario);

void sb_replay_record(struct sb_replay *replay, const struct sb_tracker *tracker,
                      const union sb_record *record);

/* Takes each call once it is blamed, and uses up `change`. Returns whether the call can wait at
 * all, in which case `longer_ns` describes it. */
bool sb_replay_call(struct sb_replay *replay, struct sb_tracker *tracker,
                    const struct sb_call *call);

/* In the scenario, the thread spends this much less time before its next call. */
void sb_replay_skip(struct sb_replay *replay, size_t scenario, uint32_t thread, uint64_t ns);

/* How much longer than natively the host has waited in the scenario. */
struct sb_saving sb_replay_added_waits(const struct sb_replay *replay, size_t scenario);

/* How much sooner than natively the GPU has finished and the host has reached its last wait. What
 * the host does after that is taken to need the results. */
struct sb_saving sb_replay_saving(const struct sb_replay *replay, size_t scenario);

/* A saving's range has every end at its earliest, and every one at its latest. Over many launches
 * the polls' errors mostly cancel, so this draws a wide range in towards the likely saving. */
struct sb_saving sb_replay_narrow(const struct sb_replay *replay, struct sb_saving saving);

/* As sb_replay_saving, if the host needs no result up to the recording's end at `exit_ns`. */
uint64_t sb_replay_saving_by_exit(const struct sb_replay *replay, size_t scenario,
                                  uint64_t exit_ns);
