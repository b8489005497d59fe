/* Keeps a series' buckets few, and adds them up. */
#pragma once

#include "analysis/ranks/account.h"

void sb_bucket_add(struct sb_bucket *sum, const struct sb_bucket *later);
void sb_bucket_add_cause(struct sb_bucket *bucket, uint16_t cause, float ns);

/* Adds one operation, and widens the buckets until there are no more than `limit`. */
void sb_buckets_add(struct sb_buckets *buckets, uint64_t sequence, const struct sb_bucket *one,
                    size_t limit);

/* The same, but drops the oldest to make room. */
void sb_buckets_add_recent(struct sb_buckets *buckets, uint64_t sequence,
                           const struct sb_bucket *one, size_t limit);

void sb_buckets_widen(struct sb_buckets *buckets, uint32_t shift);

/* NULL if it has no such bucket. */
static inline const struct sb_bucket *sb_bucket_at(const struct sb_buckets *buckets, uint64_t index)
{
    return index >= buckets->first && index - buckets->first < buckets->list.count
               ? &buckets->list.items[index - buckets->first]
               : NULL;
}
