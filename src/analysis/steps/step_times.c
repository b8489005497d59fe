#include "analysis/steps/step_times.h"

#include "support/times.h"

#include <stdlib.h>
#include <string.h>

/* Warm-up is over once this many steps in a row are within a part of the later ones' median, or
 * within some of their interquartile ranges. */
#define SETTLED_STEPS 3
#define SETTLED_ONE_IN 4
#define SETTLED_RANGES 3
#define SETTLED_WITHIN_NS (200 * SB_US)

/* A slow step takes twice the median. A long one need only take a fifth more, and this much. */
#define LONG_EXTRA_NS (50 * SB_MS)
#define LONG_EXTRA_ONE_IN 5
/* Either way it must stand out from the jitter. */
#define SLOW_RANGES 6
#define LEAST_EXTRA_NS (3 * SB_MS)

#define LEAST_NEIGHBOURS 4

struct sb_quartiles sb_quartiles_of(const uint64_t *times_ns, size_t count)
{
    uint64_t sorted_ns[SB_MAX_STEP_TIMES];
    count = sb_min(count, SB_MAX_STEP_TIMES);
    if (!count)
        return (struct sb_quartiles){0};
    memcpy(sorted_ns, times_ns, count * sizeof *times_ns);
    qsort(sorted_ns, count, sizeof *sorted_ns, sb_compare_ns);
    size_t last = count - 1;
    return (struct sb_quartiles){sorted_ns[last / 4], sorted_ns[last / 2], sorted_ns[last * 3 / 4]};
}

size_t sb_count_warmup(const uint64_t *times_ns, size_t count)
{
    struct sb_quartiles later = sb_quartiles_of(times_ns + count / 2, count - count / 2);
    uint64_t limit_ns =
        later.median_ns + sb_max(sb_max(later.median_ns / SETTLED_ONE_IN, SETTLED_WITHIN_NS),
                                 SETTLED_RANGES * (later.p75_ns - later.p25_ns));
    size_t settled = 0;
    for (size_t i = 0; i < count && i - settled <= count / 2; i++) {
        settled = times_ns[i] <= limit_ns ? settled + 1 : 0;
        if (settled == SETTLED_STEPS)
            return i + 1 - settled;
    }
    /* They never settle, as when each other step does more. */
    size_t leading = 0;
    while (leading < count / 2 && times_ns[leading] > limit_ns)
        leading++;
    return leading;
}

uint64_t sb_slow_from_ns(struct sb_quartiles typical)
{
    uint64_t ns = typical.median_ns;
    uint64_t extra_ns = sb_min(ns, sb_max(LONG_EXTRA_NS, ns / LONG_EXTRA_ONE_IN));
    return ns + sb_max(sb_max(extra_ns, LEAST_EXTRA_NS),
                       SLOW_RANGES * (typical.p75_ns - typical.p25_ns));
}

struct sb_quartiles sb_neighbours_of(const uint64_t *times_ns, size_t count, size_t index)
{
    size_t before = sb_min(index, SB_STEP_NEIGHBOURS);
    size_t after = sb_min(count - index - 1, SB_STEP_NEIGHBOURS);
    if (before < LEAST_NEIGHBOURS && after < LEAST_NEIGHBOURS)
        return sb_quartiles_of(times_ns, count);
    struct sb_quartiles earlier =
        sb_quartiles_of(times_ns + index - before, before < LEAST_NEIGHBOURS ? 0 : before);
    struct sb_quartiles later =
        sb_quartiles_of(times_ns + index + 1, after < LEAST_NEIGHBOURS ? 0 : after);
    struct sb_quartiles longer = earlier.median_ns > later.median_ns ? earlier : later;
    /* A burst of slow steps widens the range on one side only. */
    if (earlier.median_ns && later.median_ns)
        longer.p75_ns =
            sb_clamp(sb_min(earlier.p75_ns, later.p75_ns), longer.median_ns, longer.p75_ns);
    return longer;
}
