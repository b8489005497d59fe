#include "core/call_clock.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CLOCK_SOURCE_FILE "/sys/devices/system/clocksource/clocksource0/current_clocksource"

/* Bounds the error, even if the counter jumps or the clock is slewed. */
#define REACH_NS (100 * SB_US)

/* A true reading that took more ticks was interrupted, and cannot be matched with a count. */
#define LONGEST_READING_TICKS 1000

#define SHORTEST_MEASUREMENT_NS (10 * SB_MS)
#define LONGEST_MEASUREMENT_NS SB_SECOND

/* A tick is taken to be shorter than measured by one part in this many, so that time lags. */
#define MARGIN_PARTS 1024

_Thread_local struct sb_call_clock sb_this_clock;

static atomic_bool counter_keeps_time;

static uint64_t count_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* The kernel chooses the counter only if it runs at one rate, and in step on all cores. */
void sb_call_clock_prepare(void)
{
    char source[8] = "";
    int descriptor = open(CLOCK_SOURCE_FILE, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    bool is_counter = read(descriptor, source, sizeof source - 1) > 0 && !strcmp(source, "tsc\n");
    close(descriptor);
    sb_store_relaxed(&counter_keeps_time, is_counter);
}

static void measure_tick(struct sb_call_clock *clock)
{
    uint64_t ns = clock->anchor.ns - clock->measured_from.ns;
    uint64_t ticks = clock->anchor.ticks - clock->measured_from.ticks;
    if (ns < SHORTEST_MEASUREMENT_NS)
        return;
    clock->measured_from = clock->anchor;
    uint64_t length =
        ticks && ns < LONGEST_MEASUREMENT_NS ? (ns << SB_TICK_FRACTION_BITS) / ticks : 0;
    length -= length / MARGIN_PARTS;
    uint64_t before = clock->tick_length;
    uint64_t change = length > before ? length - before : before - length;
    bool is_steady = change < length / MARGIN_PARTS / 2;
    clock->tick_length = length;
    clock->steady_reach_ticks = is_steady ? (REACH_NS << SB_TICK_FRACTION_BITS) / length : 0;
}

uint64_t sb_call_clock_anchor(struct sb_call_clock *clock, uint64_t ticks_before, uint64_t ns,
                              uint64_t ticks_after)
{
    sb_call_clock_drop_anchor(clock);
    if (ticks_after - ticks_before <= LONGEST_READING_TICKS) {
        clock->anchor = (struct sb_clock_reading){ticks_after, ns};
        measure_tick(clock);
        clock->reach_ticks = clock->steady_reach_ticks;
    }
    if (ns > clock->latest_ns)
        clock->latest_ns = ns;
    return clock->latest_ns;
}

SB_HOT static uint64_t read_true_clock(void)
{
    if (!sb_load_relaxed(&counter_keeps_time))
        return sb_now_ns();
    uint64_t ticks = count_ticks();
    uint64_t ns = sb_clock_ns(CLOCK_MONOTONIC);
    return sb_call_clock_anchor(&sb_this_clock, ticks, ns, count_ticks());
}

uint64_t sb_call_now_ns(void)
{
    struct sb_call_clock *clock = &sb_this_clock;
    uint64_t ns = SB_LIKELY(clock->reach_ticks) ? sb_call_clock_carry(clock, count_ticks()) : 0;
    return sb_rounded_ns(SB_LIKELY(ns) ? ns : read_true_clock());
}
