#include "analysis/steps/detection/gap_histogram.h"

#include "support/times.h"

#define BUCKET_BITS 2
#define BUCKETS_PER_OCTAVE (1U << BUCKET_BITS)

static unsigned bucket_of(uint64_t calls)
{
    if (calls < BUCKETS_PER_OCTAVE)
        return (unsigned)calls;
    unsigned shift = 63 - (unsigned)__builtin_clzll(calls) - BUCKET_BITS;
    return (unsigned)sb_min((uint64_t)shift * BUCKETS_PER_OCTAVE + (calls >> shift),
                            SB_GAP_BUCKETS - 1);
}

static double middle_of(unsigned bucket)
{
    if (bucket < BUCKETS_PER_OCTAVE)
        return bucket;
    double width = (double)(1ULL << (bucket / BUCKETS_PER_OCTAVE - 1));
    return (BUCKETS_PER_OCTAVE + bucket % BUCKETS_PER_OCTAVE) * width + (width - 1) / 2;
}

void sb_gap_histogram_add(struct sb_gap_histogram *gaps, uint64_t calls)
{
    uint32_t *count = &gaps->counts[bucket_of(calls)];
    if (++*count < UINT32_MAX)
        return;
    for (unsigned bucket = 0; bucket < SB_GAP_BUCKETS; bucket++)
        gaps->counts[bucket] /= 2;
}

double sb_gap_quantile(const struct sb_gap_histogram *gaps, unsigned percent)
{
    uint64_t total = 0;
    for (unsigned bucket = 0; bucket < SB_GAP_BUCKETS; bucket++)
        total += gaps->counts[bucket];
    uint64_t seen = 0;
    for (unsigned bucket = 0; bucket < SB_GAP_BUCKETS; bucket++) {
        seen += gaps->counts[bucket];
        if (seen && seen * 100 >= total * percent)
            return middle_of(bucket);
    }
    return 0;
}

double sb_share_of_longer_gaps(const struct sb_gap_histogram *gaps, double calls)
{
    double all = 0;
    double longer = 0;
    for (unsigned bucket = 0; bucket < SB_GAP_BUCKETS; bucket++) {
        if (!gaps->counts[bucket])
            continue;
        double middle = middle_of(bucket);
        all += gaps->counts[bucket] * middle;
        longer += middle > calls ? gaps->counts[bucket] * middle : 0;
    }
    return all > 0 ? longer / all : 0;
}
