#include "analysis/ranks/buckets.h"

#include "support/times.h"

#include <string.h>

#define MAX_SHIFT 63

void sb_bucket_add_cause(struct sb_bucket *bucket, uint16_t cause, float ns)
{
    size_t least = 0;
    for (size_t i = 0; i < SB_BUCKET_CAUSES; i++) {
        if (bucket->cause_ns[i] > 0 && bucket->causes[i] == cause) {
            bucket->cause_ns[i] += ns;
            return;
        }
        if (bucket->cause_ns[i] < bucket->cause_ns[least])
            least = i;
    }
    if (ns > bucket->cause_ns[least]) {
        bucket->causes[least] = cause;
        bucket->cause_ns[least] = ns;
    }
}

void sb_bucket_add(struct sb_bucket *sum, const struct sb_bucket *later)
{
    if (later->count)
        sum->call = !sum->count || sum->call == later->call ? later->call : SB_MIXED_CALLS;
    sum->end_at_ns = sb_max(sum->end_at_ns, later->end_at_ns);
    sum->period_ns += later->period_ns;
    sum->own_ns += later->own_ns;
    sum->host_ns += later->host_ns;
    sum->ns += later->ns;
    sum->exposed_ns += later->exposed_ns;
    sum->bytes += later->bytes;
    sum->count += later->count;
    sum->kinds |= later->kinds;
    sum->startup = (uint8_t)sb_max(sum->startup, later->startup);
    for (size_t i = 0; i < SB_BUCKET_CAUSES; i++)
        if (later->cause_ns[i] > 0)
            sb_bucket_add_cause(sum, later->causes[i], later->cause_ns[i]);
}

void sb_buckets_widen(struct sb_buckets *buckets, uint32_t shift)
{
    if (shift <= buckets->shift || shift > MAX_SHIFT)
        return;
    uint32_t by = shift - buckets->shift;
    struct sb_bucket *items = buckets->list.items;
    size_t count = 0;
    for (size_t i = 0; i < buckets->list.count; i++) {
        if (((buckets->first + i) >> by) - (buckets->first >> by) == count)
            items[count++] = items[i];
        else
            sb_bucket_add(&items[count - 1], &items[i]);
    }
    buckets->list.count = count;
    buckets->first >>= by;
    buckets->shift = shift;
}

void sb_buckets_add(struct sb_buckets *buckets, uint64_t sequence, const struct sb_bucket *one,
                    size_t limit)
{
    if (!buckets->list.count)
        buckets->first = sequence >> buckets->shift;
    if (sequence >> buckets->shift < buckets->first)
        return;
    while ((sequence >> buckets->shift) - buckets->first >= limit)
        sb_buckets_widen(buckets, buckets->shift + 1);
    size_t index = (sequence >> buckets->shift) - buckets->first;
    sb_bucket_add(SB_ITEM_AT(buckets->list, index), one);
}

void sb_buckets_add_recent(struct sb_buckets *buckets, uint64_t sequence,
                           const struct sb_bucket *one, size_t limit)
{
    if (buckets->list.count && sequence >= buckets->first && sequence - buckets->first >= limit) {
        size_t dropped = sb_min(sequence - buckets->first - limit * 3 / 4, buckets->list.count);
        buckets->list.count -= dropped;
        buckets->first += dropped;
        memmove(buckets->list.items, buckets->list.items + dropped,
                buckets->list.count * sizeof *one);
    }
    sb_buckets_add(buckets, sequence, one, limit);
}
