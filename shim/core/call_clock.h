/* CLOCK_MONOTONIC for the path of every call, where reading it is a tenth of what the shim adds.
 * For a moment after a true reading, the processor's cycle counter carries it on. The result is
 * meant to lag the true clock, by a fraction of a microsecond, and never goes back on one thread.
 */
#pragma once

#include "core/base.h"

#define SB_TICK_FRACTION_BITS 24

struct sb_clock_reading {
    uint64_t ticks;
    uint64_t ns;
};

/* All zeros is a clock that knows nothing yet. */
struct sb_call_clock {
    struct sb_clock_reading anchor;
    uint64_t reach_ticks; /* how long the anchor serves; 0 if it does not */
    uint64_t tick_length; /* in nanoseconds, with SB_TICK_FRACTION_BITS */
    uint64_t latest_ns;
    struct sb_clock_reading measured_from;
    uint64_t steady_reach_ticks; /* 0 unless the last two measurements of a tick agreed */
};

extern _Thread_local struct sb_call_clock sb_this_clock;

/* Until this has found that the kernel itself keeps time by the counter, every reading is true. */
void sb_call_clock_prepare(void);

/* Takes a true reading, which was made between two counts, and returns the time. */
uint64_t sb_call_clock_anchor(struct sb_call_clock *clock, uint64_t ticks_before, uint64_t ns,
                              uint64_t ticks_after);

/* Returns 0 if a true reading is needed. */
static inline uint64_t sb_call_clock_carry(struct sb_call_clock *clock, uint64_t ticks)
{
    uint64_t passed_ticks = ticks - clock->anchor.ticks;
    if (SB_UNLIKELY(passed_ticks >= clock->reach_ticks))
        return 0;
    uint64_t ns = clock->anchor.ns + (passed_ticks * clock->tick_length >> SB_TICK_FRACTION_BITS);
    return clock->latest_ns = ns > clock->latest_ns ? ns : clock->latest_ns;
}

/* Makes the next reading a true one, and so no earlier than any that another thread has made. */
static inline void sb_call_clock_drop_anchor(struct sb_call_clock *clock)
{
    clock->reach_ticks = 0;
}

/* The time by the calling thread's clock, rounded as sb_now_ns is. */
uint64_t sb_call_now_ns(void);
