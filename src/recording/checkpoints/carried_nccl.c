#include "recording/checkpoints/carried_nccl.h"

#include "support/times.h"

#include <stdlib.h>

#define LEAST_TO_PRUNE 4096

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

struct sb_carried_nccl_record {
    uint64_t place;
    uint64_t call_place; /* of a launch */
    bool is_needed;
    bool is_refused; /* an entry that NCCL turned down */
    union sb_record record;
};

typedef struct sb_carried_nccl_record carried;

bool sb_carried_nccl_take(struct sb_carried_nccl *nccl, const union sb_record *record,
                          uint64_t place, uint64_t call_place)
{
    *SB_APPEND(nccl->kept) = (carried){.place = place, .call_place = call_place, .record = *record};
    return nccl->kept.count > nccl->prune_at + LEAST_TO_PRUNE;
}

static bool is_of_type(const carried *item, enum sb_record_type type)
{
    return item->record.header.type == type;
}

/* Returns come first, as they are in none. */
static uint64_t series_of(const carried *item)
{
    const struct sb_nccl_operation_record *operation = &item->record.nccl;
    if (is_of_type(item, SB_RECORD_NCCL_RETURN))
        return 0;
    return (uint64_t)operation->communicator << 32 |
           sb_nccl_series(operation->kind, operation->peer);
}

static int by_place(const void *left, const void *right)
{
    return ORDER(((const carried *)left)->place, ((const carried *)right)->place);
}

static int by_operation(const void *left, const void *right)
{
    const carried *a = left;
    const carried *b = right;
    if (series_of(a) != series_of(b))
        return ORDER(series_of(a), series_of(b));
    if (series_of(a) && a->record.nccl.sequence != b->record.nccl.sequence)
        return ORDER(a->record.nccl.sequence, b->record.nccl.sequence);
    return by_place(a, b);
}

static bool is_same_operation(const carried *a, const carried *b)
{
    return series_of(a) == series_of(b) && a->record.nccl.sequence == b->record.nccl.sequence;
}

static bool enters_nccl(const carried *item)
{
    return is_of_type(item, SB_RECORD_NCCL_ENTRY) && !(item->record.nccl.flags & SB_NCCL_REPLAYED);
}

/* Backwards, each thread's entries meet the return that ends them. An entry with none is needed,
 * and so is the return of one that is. */
static void pair_with_returns(struct sb_carried_nccl *nccl)
{
    SB_LIST(carried *) returns = {0};
    for (size_t i = nccl->kept.count; i--;) {
        carried *item = &nccl->kept.items[i];
        if (is_of_type(item, SB_RECORD_NCCL_RETURN))
            *SB_ITEM_AT(returns, item->record.nccl_return.thread) = item;
        if (!enters_nccl(item))
            continue;
        carried *returned = *SB_ITEM_AT(returns, item->record.nccl.thread);
        uint32_t result = returned ? returned->record.nccl_return.result : SB_NCCL_SUCCESS;
        item->is_refused = result != SB_NCCL_SUCCESS && result != SB_NCCL_IN_PROGRESS;
        if (returned)
            returned->is_needed |= item->is_needed;
        else
            item->is_needed = true;
    }
    free(returns.items);
}

/* One operation's records, from its entry to its last launch. */
static void mark_operation(carried *first, carried *end, bool is_latest, const sb_places *calls)
{
    bool has_launch = false;
    bool keeps_launch = false;
    carried *entry = NULL;
    for (carried *item = first; item < end; item++) {
        if (is_of_type(item, SB_RECORD_NCCL_ENTRY)) {
            entry = item;
            continue;
        }
        item->is_needed = calls->count && bsearch(&item->call_place, calls->items, calls->count,
                                                  sizeof *calls->items, sb_compare_ns);
        has_launch = true;
        keeps_launch |= item->is_needed;
    }
    if (entry)
        entry->is_needed |= is_latest || keeps_launch;
    if (entry && has_launch && !keeps_launch)
        entry->record.nccl.flags |= SB_NCCL_FINISHED;
}

/* A refused operation has not moved its series on, so the one before it stays the latest. */
static void mark_series(struct sb_carried_nccl *nccl, const sb_places *calls)
{
    uint64_t series_with_latest = 0;
    carried *end = nccl->kept.items + nccl->kept.count;
    for (carried *first; end > nccl->kept.items && series_of(end - 1); end = first) {
        for (first = end - 1; first > nccl->kept.items && is_same_operation(first - 1, first);)
            first--;
        mark_operation(first, end, series_of(first) != series_with_latest, calls);
        if (!end[-1].is_refused)
            series_with_latest = series_of(first);
    }
}

void sb_carried_nccl_prune(struct sb_carried_nccl *nccl, const sb_places *calls)
{
    if (!nccl->kept.count)
        return;
    SB_EACH (item, nccl->kept)
        item->is_needed = false;
    pair_with_returns(nccl);
    SB_SORT(nccl->kept, by_operation);
    mark_series(nccl, calls);
    SB_SORT(nccl->kept, by_place);
    pair_with_returns(nccl);
    size_t count = 0;
    SB_EACH (item, nccl->kept)
        if (item->is_needed)
            nccl->kept.items[count++] = *item;
    nccl->kept.count = count;
    nccl->prune_at = 2 * count;
}

const union sb_record *sb_carried_nccl_next(struct sb_carried_nccl *nccl, uint64_t before_place)
{
    bool is_due =
        nccl->written < nccl->kept.count && nccl->kept.items[nccl->written].place < before_place;
    return is_due ? &nccl->kept.items[nccl->written++].record : NULL;
}
