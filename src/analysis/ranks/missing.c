/* Finds the collectives that a job was stuck in, or that its ranks entered in different ways. */
#include "analysis/ranks/absence.h"
#include "analysis/ranks/buckets.h"
#include "analysis/ranks/ranks.h"
#include "analysis/ranks/rounds.h"
#include "support/times.h"

#include <stdlib.h>

#define MAX_MISSING 64
#define MAX_VARIANTS 8
#define MAX_UNRECORDED 65536

/* A running job always has some ranks ahead of others. */
#define LEAST_STUCK_NS (100 * SB_MS)
#define TYPICAL_WAITS_TO_BE_STUCK 3

static struct sb_waiter find_waiter(const struct sb_group *group)
{
    struct sb_waiter waiter = {0};
    SB_EACH (member, group->members) {
        const struct sb_series_entry *entry = sb_first_unfinished(member->series);
        if (!entry || entry->state != SB_ENTRY_WAITING)
            continue;
        const struct sb_series_entry *best = waiter.entry;
        if (!best || entry->sequence < best->sequence ||
            (entry->sequence == best->sequence &&
             entry->after_ns + best->ns / 2 < best->after_ns) ||
            (entry->sequence == best->sequence && entry->ns > best->ns &&
             entry->after_ns <= best->after_ns + best->ns))
            waiter = (struct sb_waiter){member, entry};
    }
    return waiter;
}

static bool is_stuck(const struct sb_job_ranks *job, const struct sb_group *group,
                     const struct sb_waiter *waiter)
{
    /* A launcher may end the others at once when one rank has exited. */
    SB_EACH (member, group->members)
        if (job->ranks.items[member->rank].process->complete &&
            member->series->entered < waiter->entry->sequence &&
            !job->ranks.items[waiter->member->rank].process->complete)
            return true;
    uint64_t ns = 0;
    uint64_t count = 0;
    SB_EACH (call, waiter->member->series->calls) {
        ns += call->ns;
        count += call->count;
    }
    uint64_t typical_ns = count > TYPICAL_WAITS_TO_BE_STUCK ? ns / count : 0;
    return waiter->entry->was_aborted ||
           waiter->entry->ns >= sb_max(LEAST_STUCK_NS, typical_ns * TYPICAL_WAITS_TO_BE_STUCK);
}

static bool has_root(uint32_t kind)
{
    return kind >= SB_NCCL_BROADCAST && kind <= SB_NCCL_SCATTER;
}

static void add_variant(struct sb_missing *missing, int32_t rank,
                        const struct sb_series_entry *entry)
{
    struct sb_call_variant variant = {sb_operation_name(entry->kind), entry->site, entry->bytes,
                                      .root = has_root(entry->kind) ? (int32_t)entry->root : -1};
    SB_EACH (other, missing->mismatch) {
        bool is_alike = other->name == variant.name && other->root == variant.root;
        bool is_pair = sb_nccl_has_peer(entry->kind);
        if ((is_alike || is_pair) &&
            (other->bytes == variant.bytes || !other->bytes || !variant.bytes)) {
            *SB_APPEND(other->ranks) = rank;
            return;
        }
    }
    if (missing->mismatch.count < MAX_VARIANTS) {
        *SB_APPEND(variant.ranks) = rank;
        *SB_APPEND(missing->mismatch) = variant;
    }
}

static void take_member(const struct sb_job_ranks *job, const struct sb_group *group,
                        const struct sb_waiter *waiter, struct sb_group_member member,
                        struct sb_missing *missing)
{
    const struct sb_job_rank *rank = &job->ranks.items[member.rank];
    const struct sb_series *series = member.series;
    const struct sb_series_entry *entry = series ? sb_entry_at(series, missing->sequence) : NULL;
    const struct sb_series_entry *first = series ? sb_first_unfinished(series) : NULL;
    bool has_arrived = series && series->entered >= missing->sequence &&
                       (!first || first->sequence > missing->sequence ||
                        (first == entry && entry->state == SB_ENTRY_WAITING));
    bool came_too_late = has_arrived && entry && waiter->entry->was_aborted &&
                         entry->after_ns > waiter->entry->after_ns + waiter->entry->ns;
    bool died_in_it = has_arrived && first == entry && entry && !entry->was_aborted &&
                      sb_has_died(rank, series, waiter);
    if (came_too_late) {
        *SB_APPEND(missing->absent) = (struct sb_absent_rank){
            rank->rank, entry->before.on_host ? SB_ABSENT_ON_HOST : SB_ABSENT_ON_GPU,
            entry->before};
    } else if (!has_arrived || died_in_it) {
        *SB_APPEND(missing->absent) = sb_place_absent(rank, series, waiter);
    } else {
        *SB_APPEND(missing->arrived) = rank->rank;
        missing->aborted |= entry && entry->was_aborted;
        if (entry && group->kind != SB_NCCL_ALL_TO_ALL && group->kind < SB_NCCL_CREATE)
            add_variant(missing, rank->rank, entry);
    }
}

/* A member without files has a known rank only if places in its communicator are ranks. */
static void take_others(const struct sb_job_ranks *job, const struct sb_group *group,
                        const struct sb_waiter *waiter, struct sb_missing *missing)
{
    const struct sb_series *series = waiter->member->series;
    bool places_are_ranks = series->size == job->largest_size;
    SB_EACH (member, group->members)
        places_are_ranks &= job->ranks.items[member->rank].rank == (int32_t)member->series->member;
    bool has_peer = sb_group_has_peers(group);
    uint32_t end = has_peer ? series->peer + 1 : (uint32_t)sb_min(series->size, MAX_UNRECORDED);
    size_t next = 0;
    for (uint32_t at = has_peer ? series->peer : 0; at < end; at++) {
        while (next < group->members.count && group->members.items[next].series->member < at)
            next++;
        if (next < group->members.count && group->members.items[next].series->member == at)
            continue;
        uint32_t rank = sb_rank_of_member(job, group->communicator, at);
        /* One that has yet to create the communicator is no member on record. */
        for (uint32_t i = 0; rank == SB_NO_RANK && places_are_ranks && i < job->ranks.count; i++)
            rank = job->ranks.items[i].rank == (int32_t)at ? i : rank;
        if (rank != SB_NO_RANK)
            take_member(job, group, waiter, (struct sb_group_member){rank, NULL}, missing);
        else
            *SB_APPEND(missing->absent) =
                (struct sb_absent_rank){places_are_ranks ? (int32_t)at : -1, SB_ABSENT_UNRECORDED,
                                        .where = {.on_host = true, .host_kind = SB_HOST_UNKNOWN}};
    }
}

static int most_common_first(const void *left, const void *right)
{
    const struct sb_call_variant *a = left;
    const struct sb_call_variant *b = right;
    return a->ranks.count != b->ranks.count ? sb_order(b->ranks.count, a->ranks.count)
                                            : sb_compare_ranks(a->ranks.items, b->ranks.items);
}

/* Those that are to blame themselves come first. */
static int by_blame(const void *left, const void *right)
{
    static const unsigned order[SB_ABSENCE_COUNT] = {
        [SB_ABSENT_DIED] = 0,   [SB_ABSENT_EXITED] = 1,        [SB_ABSENT_ON_HOST] = 2,
        [SB_ABSENT_ON_GPU] = 3, [SB_ABSENT_IN_COLLECTIVE] = 5, [SB_ABSENT_UNRECORDED] = 4};
    const struct sb_absent_rank *a = left;
    const struct sb_absent_rank *b = right;
    if (a->state != b->state)
        return sb_order(order[a->state], order[b->state]);
    uint32_t lines[] = {a->where.site ? a->where.site->line : 0,
                        b->where.site ? b->where.site->line : 0};
    return lines[0] != lines[1] ? sb_order(lines[0], lines[1])
                                : sb_compare_ranks(&a->rank, &b->rank);
}

static void keep_if_wrong(struct sb_result *result, struct sb_missing *missing)
{
    SB_EACH (variant, missing->mismatch)
        SB_SORT(variant->ranks, sb_compare_ranks);
    SB_SORT(missing->mismatch, most_common_first);
    SB_SORT(missing->arrived, sb_compare_ranks);
    SB_SORT(missing->absent, by_blame);
    if (missing->mismatch.count == 1)
        free(missing->mismatch.items[--missing->mismatch.count].ranks.items);
    if (missing->absent.count || missing->mismatch.count)
        *SB_APPEND(result->missing) = *missing;
    else
        sb_missing_free(missing);
}

static void find_stuck(const struct sb_job_ranks *job, const struct sb_group *group)
{
    struct sb_waiter waiter = find_waiter(group);
    if (!waiter.entry || !is_stuck(job, group, &waiter))
        return;
    struct sb_missing missing = {.name = sb_operation_name(waiter.entry->kind),
                                 .site = waiter.entry->site,
                                 .sequence = waiter.entry->sequence,
                                 .size = group->size,
                                 .for_ns = waiter.entry->ns};
    SB_EACH (member, group->members)
        take_member(job, group, &waiter, *member, &missing);
    take_others(job, group, &waiter, &missing);
    keep_if_wrong(job->result, &missing);
}

static struct sb_series_entry entry_in(const struct sb_series *series,
                                       const struct sb_bucket *bucket)
{
    const struct sb_series_call *call =
        bucket->call < series->calls.count ? &series->calls.items[bucket->call] : NULL;
    return (struct sb_series_entry){.bytes = bucket->bytes,
                                    .kind = call ? call->kind : series->kind,
                                    .site = call ? call->site : NULL};
}

static bool differ_at(const struct sb_group *group, bool uses_recent, uint64_t index)
{
    const struct sb_bucket *first =
        sb_bucket_at(sb_buckets_of(group->members.items, uses_recent), index);
    bool differ = false;
    SB_EACH (member, group->members) {
        const struct sb_bucket *bucket = sb_bucket_at(sb_buckets_of(member, uses_recent), index);
        if (bucket->count != 1)
            return false;
        differ |= bucket->kinds != first->kinds ||
                  (bucket->bytes != first->bytes && bucket->bytes && first->bytes);
    }
    return differ;
}

/* NCCL checks nothing, so calls that do not match may well finish. Only the first one is told. */
static bool find_mismatch(const struct sb_job_ranks *job, const struct sb_group *group)
{
    bool uses_recent = group->members.items->series->buckets.shift;
    uint64_t index = 0;
    uint64_t end =
        group->kind == SB_NCCL_ALL_REDUCE ? sb_common_buckets(group, uses_recent, &index) : 0;
    while (index < end && !differ_at(group, uses_recent, index))
        index++;
    if (index >= end)
        return false;
    struct sb_missing missing = {.sequence = index, .size = group->size, .finished = true};
    SB_EACH (member, group->members) {
        const struct sb_bucket *bucket = sb_bucket_at(sb_buckets_of(member, uses_recent), index);
        struct sb_series_entry entry = entry_in(member->series, bucket);
        add_variant(&missing, job->ranks.items[member->rank].rank, &entry);
        *SB_APPEND(missing.arrived) = job->ranks.items[member->rank].rank;
        missing.for_ns = sb_max(missing.for_ns, bucket->ns);
    }
    SB_EACH (variant, missing.mismatch)
        variant->root = -1;
    SB_SORT(missing.mismatch, most_common_first);
    missing.name = missing.mismatch.items->name;
    missing.site = missing.mismatch.items->site;
    keep_if_wrong(job->result, &missing);
    return true;
}

/* 0 for what explains a hang, and more for what only follows from another or says little. */
static unsigned remoteness(const struct sb_missing *missing)
{
    if (missing->mismatch.count)
        return 0;
    enum sb_absence first = missing->absent.items->state;
    if (first == SB_ABSENT_IN_COLLECTIVE || first == SB_ABSENT_UNRECORDED)
        return first == SB_ABSENT_UNRECORDED ? 3 : 4;
    return missing->absent.items[missing->absent.count - 1].state == SB_ABSENT_IN_COLLECTIVE ? 2
                                                                                             : 1;
}

static int cause_first(const void *left, const void *right)
{
    const struct sb_missing *a = left;
    const struct sb_missing *b = right;
    if (remoteness(a) != remoteness(b))
        return sb_order(remoteness(a), remoteness(b));
    return a->for_ns != b->for_ns ? sb_order(b->for_ns, a->for_ns)
                                  : sb_order(a->sequence, b->sequence);
}

void sb_list_missing(const struct sb_job_ranks *job)
{
    struct sb_result *result = job->result;
    SB_EACH (group, job->groups) {
        find_mismatch(job, group);
        find_stuck(job, group);
    }
    SB_SORT(result->missing, cause_first);
    while (result->missing.count > MAX_MISSING)
        sb_missing_free(&result->missing.items[--result->missing.count]);
}
