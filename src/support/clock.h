/* The clock that this host's recordings use. */
#pragma once

#include "support/times.h"

#include <limits.h>
#include <time.h>

static inline uint64_t sb_clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SB_SECOND + (uint64_t)now.tv_nsec;
}

/* A timeout for poll. */
static inline int sb_ms_until(uint64_t deadline_ns)
{
    return (int)sb_min((sb_minus_or_zero(deadline_ns, sb_clock_now_ns()) + SB_MS - 1) / SB_MS,
                       INT_MAX);
}
