#include "recording/reader/open_ranges.h"

#include "recording/range_name_hash.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define MAX_OPEN 65536

/* Thinning goes through half of them, and so frees a quarter at the least. */
#define NAME_BUCKETS 2048
#define KEPT_PER_BUCKET 4

static void take_out(struct sb_open_ranges *ranges, struct sb_open_range *range, uint64_t end_ns)
{
    struct sb_thread_ranges *thread = &ranges->threads.items[range->key.thread];
    DL_DELETE(thread->oldest, range);
    thread->count--;
    HASH_DEL(ranges->table, range);
    ranges->take_out(ranges->data, range, end_ns);
    free(range);
}

static void thin_out(struct sb_open_ranges *ranges)
{
    uint8_t kept[2][NAME_BUCKETS] = {0};
    struct sb_open_range *range = ranges->table;
    for (size_t i = 0; i < MAX_OPEN / 2; i++) {
        struct sb_open_range *next = range->hh.next;
        uint32_t bucket = sb_range_name_hash(range->name, SB_MAX_RANGE_NAME_BYTES) % NAME_BUCKETS;
        if (kept[range->is_wanted][bucket] < KEPT_PER_BUCKET)
            kept[range->is_wanted][bucket]++;
        else
            take_out(ranges, range, 0);
        range = next;
    }
}

static void end_one(struct sb_open_ranges *ranges, struct sb_open_range *range, uint64_t end_ns)
{
    /* Another thread's clock may lag. */
    take_out(ranges, range, sb_max(end_ns, sb_max(range->begin_ns, 1)));
}

void sb_open_ranges_end(struct sb_open_ranges *ranges, const struct sb_range_end_record *end)
{
    const uint64_t key[] = {end->thread, end->handle};
    struct sb_open_range *range = NULL;
    HASH_FIND(hh, ranges->table, key, sizeof key, range);
    if (range)
        end_one(ranges, range, end->end_ns);
    struct sb_thread_ranges *thread = SB_ITEM_AT(ranges->threads, end->thread);
    while (!end->handle && thread->oldest)
        end_one(ranges, thread->oldest->prev, end->end_ns);
}

struct sb_open_range *sb_open_ranges_begin(struct sb_open_ranges *ranges,
                                           const struct sb_range_begin *begin)
{
    const struct sb_range_begin_record *record = &begin->record;
    /* Only a damaged recording gives an open range's handle to another. */
    sb_open_ranges_end(ranges, &(struct sb_range_end_record){.thread = record->thread,
                                                             .end_ns = record->begin_ns,
                                                             .handle = record->handle});
    if (HASH_COUNT(ranges->table) >= MAX_OPEN)
        thin_out(ranges);
    size_t name_bytes = strlen(begin->name);
    struct sb_open_range *range = sb_allocate(sizeof *range + name_bytes + 1);
    range->key.thread = record->thread;
    range->key.handle = record->handle;
    range->begin_ns = record->begin_ns;
    memcpy(range->name, begin->name, name_bytes);
    struct sb_thread_ranges *thread = SB_ITEM_AT(ranges->threads, record->thread);
    DL_APPEND(thread->oldest, range);
    thread->count++;
    HASH_ADD(hh, ranges->table, key, sizeof range->key, range);
    return range;
}

void sb_open_ranges_clear(struct sb_open_ranges *ranges)
{
    SB_EACH (thread, ranges->threads)
        while (thread->oldest)
            take_out(ranges, thread->oldest->prev, 0);
    free(ranges->threads.items);
    ranges->threads = (__typeof__(ranges->threads)){0};
}
