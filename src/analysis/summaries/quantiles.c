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

static void count_in_bucket(struct sb_quantiles *quantiles, size_t number, uint32_t count)
{
    uint32_t *bucket = SB_ITEM_AT(quantiles->buckets, number);
    *bucket = (uint32_t)sb_min((uint64_t)*bucket + count, UINT32_MAX);
}

static void give_up_exact(struct sb_quantiles *quantiles)
{
    SB_EACH (earlier_ns, quantiles->exact)
        count_in_bucket(quantiles, bucket_of(*earlier_ns), 1);
    free(quantiles->exact.items);
    quantiles->exact = (__typeof__(quantiles->exact)){0};
}

void sb_quantiles_add(struct sb_quantiles *quantiles, uint64_t ns)
{
    quantiles->min_ns = quantiles->count++ ? sb_min(quantiles->min_ns, ns) : ns;
    quantiles->max_ns = sb_max(quantiles->max_ns, ns);
    if (!quantiles->buckets.count && quantiles->exact.count < EXACT_LIMIT) {
        *SB_APPEND(quantiles->exact) = ns;
        return;
    }
    if (quantiles->exact.count)
        give_up_exact(quantiles);
    count_in_bucket(quantiles, bucket_of(ns), 1);
}

void sb_quantiles_merge(struct sb_quantiles *quantiles, const struct sb_quantiles *other)
{
    SB_EACH (ns, other->exact)
        sb_quantiles_add(quantiles, *ns);
    if (!other->buckets.count)
        return;
    give_up_exact(quantiles);
    for (size_t i = 0; i < sb_min(other->buckets.count, BUCKET_COUNT); i++)
        count_in_bucket(quantiles, i, other->buckets.items[i]);
    quantiles->min_ns = quantiles->count ? sb_min(quantiles->min_ns, other->min_ns) : other->min_ns;
    quantiles->max_ns = sb_max(quantiles->max_ns, other->max_ns);
    quantiles->count += other->count;
}

uint64_t sb_quantile(struct sb_quantiles *quantiles, unsigned percent)
{
    if (!quantiles->count)
        return 0;
    uint64_t rank = sb_max(1, (quantiles->count * percent + 99) / 100);
    if (!quantiles->buckets.count) {
        SB_SORT(quantiles->exact, sb_compare_ns);
        return quantiles->exact.items[rank - 1];
    }
    size_t bucket = 0;
    for (uint64_t seen = 0; bucket < quantiles->buckets.count - 1; bucket++) {
        seen += quantiles->buckets.items[bucket];
        if (seen >= rank)
            break;
    }
    return sb_clamp(middle_of(bucket), quantiles->min_ns, quantiles->max_ns);
}

void sb_quantiles_free(struct sb_quantiles *quantiles)
{
    free(quantiles->exact.items);
    free(quantiles->buckets.items);
    *quantiles = (struct sb_quantiles){0};
}
