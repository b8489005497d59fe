/* The replay's clocks: when each stream, event and context is done, in every scenario at once. */
#pragma once

#include "analysis/operations/call.h"

/* A scenario is one version of the run. All but the recorded one leave out our own overhead, and
 * the native one leaves out nothing else. */
#define SB_SCENARIOS 31
#define SB_RECORDED_SCENARIO 0
#define SB_NATIVE_SCENARIO 1

/* Polls leave an operation's end in doubt, so each scenario is run on three readings of the ends.
 */
enum sb_reading {
    SB_END_TIMES_LIKELY,
    SB_END_TIMES_EARLY,
    SB_END_TIMES_LATE,
    SB_READINGS
};

struct sb_clock {
    uint64_t ns[SB_SCENARIOS][SB_READINGS];
};

#define SB_QUEUE_STRIDE 64
#define SB_QUEUE_STRIDES 15

struct sb_stream_clock {
    struct sb_clock done;
    uint64_t operations;
    struct sb_clock *strides; /* a ring of the ends of every SB_QUEUE_STRIDE-th operation */
    uint32_t last_thread;
};

struct sb_context_clock {
    struct sb_clock all; /* its green contexts' work too */
    struct sb_clock blocking;
    struct sb_clock legacy;
    struct sb_clock barrier;
};

struct sb_ended_stream {
    uint32_t stream;
    uint64_t at_ns;
};

struct sb_clocks {
    const struct sb_definitions *definitions;
    size_t scenarios; /* in use */
    SB_LIST(struct sb_stream_clock *) streams;
    SB_LIST(struct sb_context_clock *) contexts;
    struct sb_event_clock *events;
    SB_LIST(struct sb_ended_stream) ended;
};

void sb_clocks_free(struct sb_clocks *clocks);

/* The native scenario departs from the recorded one, and the others from the native one. */
void sb_clock_restart_scenario(struct sb_clock *clock, size_t scenario);

/* Does that to every clock. The scenario is one in use, or the next. */
void sb_clocks_restart_scenario(struct sb_clocks *clocks, size_t scenario);

/* Frees the clocks of streams that had ended by then. */
void sb_clocks_forget_streams(struct sb_clocks *clocks, uint64_t before_ns);

struct sb_stream_clock *sb_stream_clock(struct sb_clocks *clocks, uint32_t stream);

/* When all that the call can wait for is done. For one that enqueues: when its work can start. */
void sb_clocks_ready(struct sb_clocks *clocks, const struct sb_call *call, struct sb_clock *ready);

/* The stream's work now lasts until `done`. */
void sb_clocks_advance(struct sb_clocks *clocks, uint32_t stream, const struct sb_clock *done);

/* The context's work lasts at least until `done`. */
void sb_clocks_extend(struct sb_clocks *clocks, uint32_t context, const struct sb_clock *done);

/* Takes an event's record, a wait for it or its destruction; other calls change nothing. */
void sb_clocks_take_event_call(struct sb_clocks *clocks, const struct sb_call *call);

/* Counts one more operation in the stream. Returns when the queue has room for it, or NULL if that
 * is not in question. */
const struct sb_clock *sb_clocks_queue_room(struct sb_clocks *clocks, uint32_t stream);

/* When the last work of all is done. */
void sb_clocks_finish(const struct sb_clocks *clocks, struct sb_clock *done);
