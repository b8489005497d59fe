/* The steps that a program repeats. */
#pragma once

#include "result/causes.h"
#include "support/memory.h"

struct sb_slow_step {
    uint64_t index; /* from 0, warm-up included */
    uint64_t ns;
    uint64_t extra_ns;                     /* over the median */
    SB_LIST(struct sb_extra_cause) causes; /* these add up to extra_ns */
};

struct sb_steps {
    const struct sb_site *site; /* of the call that begins each one */
    uint64_t count;             /* with warm-up */
    uint64_t warmup_count;
    uint64_t median_ns;
    uint64_t p99_ns;
    SB_LIST(struct sb_slow_step) slow; /* never one of warm-up */
};
