#include "recording/checkpoints/carried_ranges.h"

#include "support/times.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_TO_PRUNE 4096

struct sb_carried_range {
    uint64_t begin_place;
    uint64_t end_place;
    uint64_t end_ns;                    /* 0 if it is open */
    struct sb_range_begin_record begin; /* the name follows, padded to a word */
};

struct sb_range_edge {
    uint64_t place;
    const struct sb_carried_range *range;
};

static void keep(struct sb_carried_ranges *ranges, const struct sb_open_range *open,
                 uint64_t end_ns)
{
    size_t name_bytes = strlen(open->name);
    size_t name_words = (name_bytes + SB_WORD_BYTES - 1) / SB_WORD_BYTES;
    struct sb_carried_range *range = sb_allocate(sizeof *range + name_words * SB_WORD_BYTES);
    *range = (struct sb_carried_range){open->place, ranges->place, end_ns, {.header = {0}}};
    range->begin = (struct sb_range_begin_record){
        .header = {SB_RECORD_RANGE_BEGIN,
                   (uint16_t)(sizeof range->begin / SB_WORD_BYTES + name_words)},
        .thread = (uint32_t)open->key.thread,
        .begin_ns = open->begin_ns,
        .handle = open->key.handle,
        .name_bytes = (uint32_t)name_bytes,
    };
    memcpy(range + 1, open->name, name_bytes);
    *SB_APPEND(ranges->kept) = range;
}

static void keep_if_ended(void *data, const struct sb_open_range *open, uint64_t end_ns)
{
    if (end_ns)
        keep(data, open, end_ns);
}

bool sb_carried_ranges_take(struct sb_carried_ranges *ranges, const union sb_record *record,
                            uint64_t place)
{
    ranges->open.take_out = keep_if_ended;
    ranges->open.data = ranges;
    ranges->place = place;
    if (record->header.type == SB_RECORD_RANGE_BEGIN)
        sb_open_ranges_begin(&ranges->open, &record->range_begin)->place = place;
    else
        sb_open_ranges_end(&ranges->open, &record->range_end);
    return ranges->kept.count > ranges->prune_at + LEAST_TO_PRUNE;
}

static bool is_around_any(const struct sb_carried_range *range, const sb_places *entries)
{
    size_t low = 0;
    for (size_t high = entries->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entries->items[middle] < range->begin_place)
            low = middle + 1;
        else
            high = middle;
    }
    return low < entries->count && entries->items[low] < range->end_place;
}

void sb_carried_ranges_prune(struct sb_carried_ranges *ranges, sb_places *entries)
{
    SB_SORT(*entries, sb_compare_ns);
    size_t count = 0;
    SB_EACH (range, ranges->kept) {
        if (is_around_any(*range, entries))
            ranges->kept.items[count++] = *range;
        else
            free(*range);
    }
    ranges->kept.count = count;
    ranges->prune_at = 2 * count + entries->count;
}

/* One record can end several ranges, the newest first. */
static int by_place(const void *left, const void *right)
{
    const struct sb_range_edge *a = left;
    const struct sb_range_edge *b = right;
    bool a_begins = a->place == a->range->begin_place;
    bool b_begins = b->place == b->range->begin_place;
    if (a->place != b->place)
        return sb_order(a->place, b->place);
    return a_begins != b_begins ? a_begins - b_begins
                                : sb_order(b->range->begin_place, a->range->begin_place);
}

void sb_carried_ranges_close(struct sb_carried_ranges *ranges)
{
    for (const struct sb_open_range *open = ranges->open.table; open; open = open->hh.next)
        keep(ranges, open, 0);
    SB_EACH (range, ranges->kept) {
        *SB_APPEND(ranges->edges) = (struct sb_range_edge){(*range)->begin_place, *range};
        if ((*range)->end_ns)
            *SB_APPEND(ranges->edges) = (struct sb_range_edge){(*range)->end_place, *range};
    }
    SB_SORT(ranges->edges, by_place);
}

void sb_carried_ranges_write(struct sb_carried_ranges *ranges, uint64_t before_place,
                             sb_bytes *checkpoint)
{
    for (; ranges->edges_written < ranges->edges.count; ranges->edges_written++) {
        const struct sb_range_edge *edge = &ranges->edges.items[ranges->edges_written];
        const struct sb_range_begin_record *begin = &edge->range->begin;
        if (edge->place >= before_place)
            return;
        struct sb_range_end_record end = {{SB_RECORD_RANGE_END, sizeof end / SB_WORD_BYTES},
                                          begin->thread,
                                          edge->range->end_ns,
                                          begin->handle};
        if (edge->place == edge->range->begin_place)
            sb_bytes_append(checkpoint, begin, (size_t)begin->header.words * SB_WORD_BYTES);
        else
            sb_bytes_append(checkpoint, &end, sizeof end);
    }
}

void sb_carried_ranges_free(struct sb_carried_ranges *ranges)
{
    sb_open_ranges_clear(&ranges->open);
    SB_EACH (range, ranges->kept)
        free(*range);
    free((void *)ranges->kept.items);
    free(ranges->edges.items);
}
