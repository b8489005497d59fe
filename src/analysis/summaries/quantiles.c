#include "analysis/summaries/quantiles.h"

#include "support/times.h"

#include <stdlib.h>

#define EXACT_LIMIT 1024
#define STEP_BITS 6
#define STEPS (1U << STEP_BITS) /* in each doubling */
#define LONGEST_BITS 44         /* five hours */
#define BUCKET_COUNT ((size_t)(LONGEST_BITS - STEP_BITS + 1) * STEPS)

static size_t bucket_of(uint64_t ns)
{
    ns = sb_min(ns, (1ULL << LONGEST_BITS) - 1);
    if (ns < STEPS)
        return ns;
    unsigned shift = 63 - (unsigned)__builtin_clzll(ns) - STEP_BITS;
    return (size_t)shift * STEPS + (ns >> shift);
}

static uint64_t middle_of(size_t bucket)
{
    if (bucket < STEPS)
        return bucket;
    unsigned shift = (unsigned)(bucket / STEPS) - 1;
    return ((STEPS + bucket % STEPS) << shift) + (1ULL << shift) / 2;
}

static void count_in_bucket(struct sb_quantiles *quantiles, uint64_t ns)
{
    uint32_t *bucket = &quantiles->buckets[bucket_of(ns)];
    *bucket += *bucket < UINT32_MAX;
}

void sb_quantiles_add(struct sb_quantiles *quantiles, uint64_t ns)
{
    quantiles->min_ns = quantiles->count++ ? sb_min(quantiles->min_ns, ns) : ns;
    quantiles->max_ns = sb_max(quantiles->max_ns, ns);
    if (quantiles->count <= EXACT_LIMIT) {
        *SB_APPEND(quantiles->exact) = ns;
        return;
    }
    if (!quantiles->buckets) {
        quantiles->buckets = sb_allocate(BUCKET_COUNT * sizeof *quantiles->buckets);
        SB_EACH (earlier_ns, quantiles->exact)
            count_in_bucket(quantiles, *earlier_ns);
        free(quantiles->exact.items);
        quantiles->exact.items = NULL;
    }
    count_in_bucket(quantiles, ns);
}

uint64_t sb_quantile(struct sb_quantiles *quantiles, unsigned percent)
{
    if (!quantiles->count)
        return 0;
    uint64_t rank = sb_max(1, (quantiles->count * percent + 99) / 100);
    if (!quantiles->buckets) {
        SB_SORT(quantiles->exact, sb_compare_ns);
        return quantiles->exact.items[rank - 1];
    }
    size_t bucket = 0;
    for (uint64_t seen = 0; bucket < BUCKET_COUNT - 1; bucket++) {
        seen += quantiles->buckets[bucket];
        if (seen >= rank)
            break;
    }
    return sb_clamp(middle_of(bucket), quantiles->min_ns, quantiles->max_ns);
}

void sb_quantiles_free(struct sb_quantiles *quantiles)
{
    free(quantiles->exact.items);
    free(quantiles->buckets);
    *quantiles = (struct sb_quantiles){0};
}
