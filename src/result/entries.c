#include "result/entries.h"
#include "result/steady_state.h"
#include "support/times.h"

#include <stdlib.h>

static uint64_t ns_without_startup(const struct sb_stall *stall)
{
    return stall->total_ns - stall->by_kind_ns[SB_CAUSE_STARTUP];
}

static bool belong_together(const struct sb_stall *a, const struct sb_stall *b)
{
    return a->via && a->via == b->via && a->site == b->site && a->background == b->background;
}

static int compare_origins(const void *left, const void *right)
{
    const struct sb_stall *a = *(const struct sb_stall *const *)left;
    const struct sb_stall *b = *(const struct sb_stall *const *)right;
    if (a->site != b->site)
        return sb_order((uintptr_t)a->site, (uintptr_t)b->site);
    if (a->via != b->via)
        return sb_order((uintptr_t)a->via, (uintptr_t)b->via);
    if (a->background != b->background)
        return sb_order(a->background, b->background);
    int order = sb_order(ns_without_startup(b), ns_without_startup(a));
    return order ? order : sb_order((uintptr_t)a, (uintptr_t)b);
}

static int compare_entries(const void *left, const void *right)
{
    const struct sb_entry *a = left, *b = right;
    int order = sb_order(b->shown_ns, a->shown_ns);
    return order ? order : sb_order((uintptr_t)a->largest, (uintptr_t)b->largest);
}

struct sb_cause_key sb_key_in_entry(const struct sb_entry *entry, const struct sb_cause *cause)
{
    bool own_copy = cause->key.kind == SB_CAUSE_COPY && entry->copies.count > 0 &&
                    entry->stalls.count > 1 && cause->key.site == entry->largest->site &&
                    (!cause->via || cause->via == entry->largest->via);
    if (own_copy || cause->key.kind == SB_CAUSE_TRANSFER)
        return (struct sb_cause_key){.kind = SB_CAUSE_TRANSFER};
    return cause->key;
}

static void add_to(struct sb_copies *sum, const struct sb_copies *more)
{
    sum->count += more->count;
    sum->bytes += more->bytes;
    sum->own_ns += more->own_ns;
    sum->file_ns += more->file_ns;
    sum->estimated |= more->estimated;
}

static void add_copies(struct sb_entry *entry, const struct sb_copies *more)
{
    SB_EACH (copies, entry->copies) {
        if (copies->source == more->source && copies->destination == more->destination) {
            add_to(copies, more);
            return;
        }
    }
    *SB_APPEND(entry->copies) = *more;
}

static void add_up(struct sb_entry *entry, bool with_startup)
{
    SB_EACH (stall, entry->stalls) {
        entry->ns += ns_without_startup(*stall);
        entry->shown_ns += with_startup ? (*stall)->total_ns : ns_without_startup(*stall);
        entry->steady_ns += sb_min((*stall)->steady_ns, ns_without_startup(*stall));
        entry->count = sb_max(entry->count, (*stall)->count);
        SB_EACH (copies, (*stall)->copies)
            add_copies(entry, copies);
    }
    SB_EACH (stall, entry->stalls) {
        SB_EACH (cause, (*stall)->causes) {
            enum sb_cause_kind kind = sb_key_in_entry(entry, cause).kind;
            entry->by_kind_ns[kind] += cause->ns;
            entry->awaited_ns += sb_cause_is_awaited(kind) ? cause->ns : 0;
        }
    }
    /* An asynchronous copy's time shows only in the synchronize after it. */
    uint64_t transfer_ns = entry->by_kind_ns[SB_CAUSE_TRANSFER];
    if (entry->stalls.count > 1 && entry->copies.count == 1 &&
        entry->copies.items[0].source != SB_MEMORY_UNKNOWN &&
        entry->copies.items[0].own_ns < transfer_ns)
        entry->copies.items[0].own_ns = transfer_ns;
}

struct sb_entries sb_make_entries(const struct sb_result *result, bool with_startup)
{
    SB_LIST(const struct sb_stall *) stalls = {0};
    SB_EACH (stall, result->stalls)
        *SB_APPEND(stalls) = stall;
    SB_SORT(stalls, compare_origins);

    struct sb_entries entries = {.is_steady = sb_steady_state_of(result).count};
    struct sb_entry *entry = NULL;
    SB_EACH (stall, stalls) {
        if (!entry || !belong_together(entry->largest, *stall)) {
            entry = SB_APPEND(entries.list);
            entry->largest = *stall;
        }
        *SB_APPEND(entry->stalls) = *stall;
    }
    free(stalls.items);
    SB_EACH (each, entries.list)
        add_up(each, with_startup);
    SB_SORT(entries.list, compare_entries);
    return entries;
}

void sb_entries_free(struct sb_entries *entries)
{
    SB_EACH (entry, entries->list) {
        free(entry->stalls.items);
        free(entry->copies.items);
    }
    free(entries->list.items);
}

struct sb_copies sb_entry_copies(const struct sb_entry *entry)
{
    struct sb_copies sum = entry->copies.count ? entry->copies.items[0] : (struct sb_copies){0};
    for (size_t i = 1; i < entry->copies.count; i++)
        add_to(&sum, &entry->copies.items[i]);
    return sum;
}

sb_inner_lines sb_entry_inner_lines(const struct sb_entry *entry)
{
    sb_inner_lines lines = {0};
    SB_EACH (stall, entry->stalls)
        sb_add_inner_lines(&lines, &(*stall)->inner_lines);
    sb_rank_inner_lines(&lines);
    return lines;
}

const struct sb_entry *sb_main_entry(const struct sb_entries *entries)
{
    const struct sb_entry *largest = NULL;
    const struct sb_entry *steady = NULL;
    SB_EACH (entry, entries->list) {
        if (entry->largest->background)
            continue;
        largest = entry->ns > (largest ? largest->ns : 0) ? entry : largest;
        steady = entry->steady_ns > (steady ? steady->steady_ns : 0) ? entry : steady;
    }
    return entries->is_steady && steady ? steady : largest;
}
