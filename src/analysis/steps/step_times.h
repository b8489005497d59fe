/* What the times of steps say by themselves: which are warm-up, and which are slow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most times that these functions take. */
#define SB_MAX_STEP_TIMES 512

struct sb_quartiles {
    uint64_t p25_ns;
    uint64_t median_ns;
    uint64_t p75_ns;
};

/* All zeros if there are none. */
struct sb_quartiles sb_quartiles_of(const uint64_t *times_ns, size_t count);

/* How many of a run's first steps come before their length settles. */
size_t sb_count_warmup(const uint64_t *times_ns, size_t count);

/* The least time that is slow beside steps like these. */
uint64_t sb_slow_from_ns(struct sb_quartiles typical);

/* The steps around one: those before it or those after it, whichever are longer. So where steps
 * become longer for good, none is slow. */
struct sb_quartiles sb_neighbours_of(const uint64_t *times_ns, size_t count, size_t index);

#define SB_STEP_NEIGHBOURS 32
