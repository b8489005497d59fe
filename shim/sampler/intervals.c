#include "sampler/intervals.h"

#include "core/base.h"

/* A stretch is sampled at this fraction of its age, which bounds the error of any part of it. */
#define SAMPLES_PER_AGE 40
#define SHORTEST_INTERVAL_NS SB_MS
#define LONGEST_RUNNING_INTERVAL_NS (20 * SB_MS)
#define LONGEST_INTERVAL_NS (250 * SB_MS)
#define LONGEST_STILL_INTERVAL_NS (400 * SB_MS)

/* While calls come this close together, the gaps are tiny and many, and whatever a sample costs the
 * program is added to its run. The longer that has gone on, the less another sample tells. */
#define LAUNCH_BOUND_NS (200 * SB_US)
#define SHORTEST_LAUNCH_BOUND_INTERVAL_NS (2 * SB_MS)
#define LONGEST_LAUNCH_BOUND_INTERVAL_NS (20 * SB_MS)
#define SAMPLES_PER_LAUNCH_BOUND_AGE 20

/* However many threads there are, this bounds the recording's growth. */
#define LEAST_NS_PER_SAMPLE (400 * SB_US)

/* The sampler earns one part in so many of a core, and can save up this much. */
#define SHARE 20
#define SHARE_OF_SHARED_CORE 125
#define SAVINGS_NS ((int64_t)(20 * SB_MS))

#define FIRST_STACK_BYTES (8U << 20)
#define STACK_BYTES_PER_DOUBLING (2U << 20)

static uint64_t within(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* A fixed interval could keep time with the program's steps, and see only one part of them. */
static uint64_t jittered(struct sb_sampling_history *history, uint64_t ns)
{
    history->random = history->random * 6364136223846793005U + 1442695040888963407U;
    return ns / 2 + (history->random >> 32) % ns;
}

static uint64_t time_to_repay(struct sb_sampling_history *history,
                              const struct sb_sampling_facts *input)
{
    uint64_t share = input->shares_core ? SHARE_OF_SHARED_CORE : SHARE;
    history->spent_ns += (int64_t)(input->own_cpu_ns - history->last_cpu_ns) -
                         (int64_t)((input->now_ns - history->last_pass_ns) / share);
    if (history->spent_ns < -SAVINGS_NS)
        history->spent_ns = -SAVINGS_NS;
    history->last_cpu_ns = input->own_cpu_ns;
    history->last_pass_ns = input->now_ns;
    /* A little at a time, so that one costly pass leaves no long hole. */
    return history->spent_ns > 0 ? (uint64_t)history->spent_ns * share / 8 : 0;
}

struct sb_pause sb_next_sampling_pause(struct sb_sampling_history *history,
                                       const struct sb_sampling_facts *input)
{
    uint64_t least_ns = within(time_to_repay(history, input), input->samples * LEAST_NS_PER_SAMPLE,
                               LONGEST_INTERVAL_NS);
    if (input->steady_ns < LAUNCH_BOUND_NS) {
        uint64_t ns = within(history->launch_bound_ns / SAMPLES_PER_LAUNCH_BOUND_AGE,
                             SHORTEST_LAUNCH_BOUND_INTERVAL_NS, LONGEST_LAUNCH_BOUND_INTERVAL_NS);
        ns = jittered(history, ns > least_ns ? ns : least_ns);
        history->launch_bound_ns += ns;
        /* Such a loop has news all the time. */
        return (struct sb_pause){.least_ns = ns, .ns = ns};
    }
    uint64_t ns = within(input->steady_ns / SAMPLES_PER_AGE, SHORTEST_INTERVAL_NS,
                         input->threads_run ? LONGEST_RUNNING_INTERVAL_NS : LONGEST_INTERVAL_NS);
    ns = jittered(history, ns > least_ns ? ns : least_ns);
    return (struct sb_pause){.least_ns = least_ns < ns ? least_ns : ns, .ns = ns};
}

uint64_t sb_still_thread_interval_ns(uint64_t still_ns)
{
    return within(still_ns / SAMPLES_PER_AGE, 0, LONGEST_STILL_INTERVAL_NS);
}

uint64_t sb_stack_allowance_bytes(uint64_t age_ns)
{
    uint64_t doublings = 63 - (uint64_t)__builtin_clzll(age_ns / SB_SECOND + 1);
    return FIRST_STACK_BYTES + doublings * STACK_BYTES_PER_DOUBLING;
}
