/* When to sample, and how much that may cost. It reads no clock, so a test can drive it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros to begin with. */
struct sb_sampling_history {
    uint64_t last_pass_ns;
    uint64_t last_cpu_ns;
    int64_t spent_ns;         /* of the sampler's own CPU time, beyond what it has earned */
    uint64_t launch_bound_ns; /* how long calls have come close together, in all */
    uint64_t random;
};

struct sb_sampling_facts {
    uint64_t now_ns;
    uint64_t own_cpu_ns;
    uint64_t steady_ns; /* since a sampled thread last made a call, or the GPU's state changed */
    unsigned samples;   /* written in this pass */
    bool threads_run;   /* some sampled thread used a core for a fair part of the last sleep */
    bool shares_core;
};

/* How long to sleep after a pass. */
struct sb_pause {
    uint64_t least_ns;
    uint64_t ns; /* unless there is news */
};

struct sb_pause sb_next_sampling_pause(struct sb_sampling_history *history,
                                       const struct sb_sampling_facts *input);

/* The time between two samples of a thread that has not run for this long. */
uint64_t sb_still_thread_interval_ns(uint64_t still_ns);

/* How many bytes of stacks the sampler may have defined after this long. */
uint64_t sb_stack_allowance_bytes(uint64_t age_ns);
