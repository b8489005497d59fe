/* Arithmetic on unsigned nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define SB_US 1000ULL
#define SB_MS 1000000ULL
#define SB_SECOND 1000000000ULL
#define SB_NEVER UINT64_MAX

static inline uint64_t sb_timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * SB_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t sb_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t sb_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `high` wins if the bounds cross. */
static inline uint64_t sb_clamp(uint64_t value, uint64_t low, uint64_t high)
{
    return sb_min(sb_max(value, low), high);
}

static inline uint64_t sb_minus_or_zero(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t sb_middle(uint64_t low, uint64_t high)
{
    return high - sb_minus_or_zero(high, low) / 2;
}

static inline uint64_t sb_overlap(uint64_t start_a, uint64_t end_a, uint64_t start_b,
                                  uint64_t end_b)
{
    return sb_minus_or_zero(sb_min(end_a, end_b), sb_max(start_a, start_b));
}

/* `ns` times `new_whole` over `whole`, of which it is a part. */
static inline uint64_t sb_scale(uint64_t ns, uint64_t new_whole, uint64_t whole)
{
    return whole ? (uint64_t)(__extension__(unsigned __int128) ns * new_whole / whole) : 0;
}

/* For qsort: smallest first. */
static inline int sb_order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline int sb_compare_ns(const void *left, const void *right)
{
    return sb_order(*(const uint64_t *)left, *(const uint64_t *)right);
}
