/* The table of collectives: each one's time, as waiting and as transfer. */
#include "analysis/ranks/buckets.h"
#include "analysis/ranks/ranks.h"
#include "analysis/ranks/rounds.h"
#include "analysis/summaries/notes.h"
#include "support/times.h"

#include <stdlib.h>

#define LEAST_LEAD_NS SB_MS
#define LEAST_LEAD_ONE_IN 10
#define LEAST_RECENT_COUNT 8

/* One call of a group's first member, and what matches it on each. */
struct row {
    const struct sb_group *group;
    const struct sb_series_call *call;
    struct sb_bucket *totals;
    uint64_t transfer_ns;
};

/* Adds up the operations that every member has singly. Returns the sum of the least times. */
static uint64_t add_single(struct row *row, bool uses_recent)
{
    const struct sb_group *group = row->group;
    const struct sb_group_member *members = group->members.items;
    uint64_t transfer_ns = 0;
    uint64_t index = 0;
    for (uint64_t end = sb_common_buckets(group, uses_recent, &index); index < end; index++) {
        const struct sb_bucket *first = sb_bucket_at(sb_buckets_of(members, uses_recent), index);
        bool is_match = first->call == row->call - members->series->calls.items;
        uint64_t least_ns = SB_NEVER;
        for (size_t i = 0; is_match && i < group->members.count; i++) {
            const struct sb_bucket *bucket =
                sb_bucket_at(sb_buckets_of(&members[i], uses_recent), index);
            is_match = bucket->count && bucket->count == first->count;
            least_ns = sb_min(least_ns, bucket->ns);
        }
        for (size_t i = 0; is_match && i < group->members.count; i++)
            sb_bucket_add(&row->totals[i],
                          sb_bucket_at(sb_buckets_of(&members[i], uses_recent), index));
        transfer_ns += is_match ? least_ns : 0;
    }
    return transfer_ns;
}

static const struct sb_series_call *matching_call(const struct row *row,
                                                  const struct sb_series *series)
{
    SB_EACH (call, series->calls)
        if (call->kind == row->call->kind && call->site == row->call->site)
            return call;
    size_t number = row->call - row->group->members.items->series->calls.items;
    return number < series->calls.count ? &series->calls.items[number] : NULL;
}

/* Wide buckets mix calls, so the members' totals stand in. The least of them is too long if ranks
 * take turns to be last, which the latest operations put right. */
static void add_totals(struct row *row)
{
    uint64_t recent_ns = add_single(row, true);
    uint64_t recent_count = row->totals->count;
    row->transfer_ns = recent_count >= LEAST_RECENT_COUNT
                           ? sb_scale(recent_ns, row->call->count, recent_count)
                           : SB_NEVER;
    for (size_t i = 0; i < row->group->members.count; i++) {
        const struct sb_series_call *call = matching_call(row, row->group->members.items[i].series);
        call = call && call->count ? call : row->call;
        row->totals[i] = (struct sb_bucket){
            .ns = sb_scale(call->ns, row->call->count, call->count),
            .exposed_ns = sb_scale(call->exposed_ns, row->call->count, call->count)};
        row->transfer_ns = sb_min(row->transfer_ns, row->totals[i].ns);
    }
}

/* What each link carries, as nccl-tests counts it, so that it compares with the hardware's rate. */
static uint64_t bus_bytes(uint32_t kind, uint64_t bytes, uint64_t size)
{
    switch (kind) {
    case SB_NCCL_ALL_REDUCE:
        return sb_scale(bytes, 2 * (size - 1), size);
    case SB_NCCL_ALL_GATHER:
    case SB_NCCL_REDUCE_SCATTER:
    case SB_NCCL_ALL_TO_ALL:
    case SB_NCCL_GATHER:
    case SB_NCCL_SCATTER:
        return bytes * (size - 1);
    default:
        return bytes;
    }
}

/* A rank comes last by right in a pipeline, so one is named only where a straggler is behind it. */
static void name_last(const struct sb_job_ranks *job, const struct row *row, uint32_t culprit,
                      struct sb_collective *collective)
{
    size_t count = row->group->members.count;
    const struct sb_group_member *members = row->group->members.items;
    uint64_t *times = sb_allocate(count * sizeof *times);
    for (size_t i = 0; i < count; i++)
        times[i] = row->totals[i].ns;
    sb_lower_median(times, count);
    uint64_t median_ns = times[count / 2];
    uint64_t least_ns = times[0];
    free(times);
    size_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = row->totals[i].ns == least_ns ? i : last;
    for (size_t i = 0; i < count; i++)
        if (members[i].rank == culprit && row->totals[i].ns - least_ns < (median_ns - least_ns) / 4)
            last = i;
    uint64_t late_ns = sb_minus_or_zero(median_ns, row->totals[last].ns);
    if (culprit == SB_NO_RANK || late_ns <= sb_max(LEAST_LEAD_NS, median_ns / LEAST_LEAD_ONE_IN))
        return;
    const struct sb_rank_account *account = job->ranks.items[members[last].rank].account;
    SB_EACH (straggler, job->result->stragglers)
        if (straggler->process == account->process && straggler->lateness == SB_LATE_IN_TURN)
            return;
    collective->has_last_process = true;
    collective->last_process = account->process;
    collective->late_ns = late_ns;
}

static void list_row(const struct sb_job_ranks *job, struct row *row, uint32_t culprit)
{
    const struct sb_group *group = row->group;
    struct sb_collective collective = {.name = row->call->kernel,
                                       .site = row->call->site,
                                       .count = row->call->count,
                                       .bytes = row->call->bytes,
                                       .is_matched = true,
                                       .operation = sb_operation_name(row->call->kind)};
    if (group->members.items->series->buckets.shift) {
        add_totals(row);
    } else {
        row->transfer_ns = add_single(row, false);
        collective.count = row->totals->count;
        collective.bytes = row->totals->bytes;
    }
    if (!collective.count || !group->members.count)
        return;
    for (size_t i = 0; i < group->members.count; i++) {
        collective.mean_ns += row->totals[i].ns;
        collective.exposed_ns += row->totals[i].exposed_ns;
        *SB_APPEND(collective.ranks) = job->ranks.items[group->members.items[i].rank].rank;
    }
    SB_SORT(collective.ranks, sb_compare_ranks);
    collective.mean_ns /= group->members.count;
    collective.exposed_ns /= group->members.count;
    collective.transfer_ns = sb_min(row->transfer_ns, collective.mean_ns);
    collective.wait_ns = collective.mean_ns - collective.transfer_ns;
    /* With a member unrecorded, the least time may still be a wait. */
    collective.has_bandwidth = !row->call->is_shared && collective.bytes &&
                               collective.transfer_ns && group->members.count == group->size;
    if (collective.has_bandwidth)
        collective.bus_bytes_per_second =
            sb_scale(bus_bytes(row->call->kind, collective.bytes, group->size), SB_SECOND,
                     collective.transfer_ns);
    name_last(job, row, culprit, &collective);
    *SB_APPEND(job->result->collectives) = collective;
}

/* The straggler behind each group's longest wait. */
static uint32_t *find_culprits(const struct sb_job_ranks *job, const struct sb_chains *chains)
{
    uint32_t *culprits = sb_allocate((job->groups.count + 1) * sizeof *culprits);
    uint64_t *longest_ns = sb_allocate((job->groups.count + 1) * sizeof *longest_ns);
    for (size_t i = 0; i < job->groups.count; i++)
        culprits[i] = SB_NO_RANK;
    SB_EACH (round, chains->rounds) {
        if (round->culprit == SB_NO_RANK || round->ns <= longest_ns[round->group])
            continue;
        longest_ns[round->group] = round->ns;
        culprits[round->group] = round->culprit;
    }
    free(longest_ns);
    return culprits;
}

struct pool {
    struct sb_collective collective;
    uint64_t ranks;
    size_t last_process; /* plus one */
};

/* Kernels that cannot be matched are added up by name and line, if several ranks have them. */
static void list_unmatched(const struct sb_job_ranks *job)
{
    struct sb_index index = {0};
    SB_LIST(struct pool) pools = {0};
    SB_EACH (rank, job->ranks) {
        SB_EACH (series, rank->account->series) {
            for (size_t i = 0; !series->communicator && i < series->calls.count; i++) {
                const struct sb_series_call *call = &series->calls.items[i];
                struct pool *pool =
                    SB_ITEM_FOR(&index, SB_KEY(SB_WORD(call->kernel), SB_WORD(call->site)), pools);
                pool->collective.name = call->kernel;
                pool->collective.site = call->site;
                pool->collective.mean_ns += call->ns;
                pool->ranks += pool->last_process != rank->account->process + 1;
                pool->last_process = rank->account->process + 1;
                pool->collective.count += pool->ranks == 1 ? call->count : 0;
            }
        }
    }
    SB_EACH (pool, pools) {
        pool->collective.mean_ns /= pool->ranks;
        if (pool->ranks < 2)
            continue;
        *SB_APPEND(job->result->collectives) = pool->collective;
        if (!job->groups.count)
            sb_add_note(job->result, SB_LEVEL_HINT, "unknown-communicator",
                        "NCCL's communicators are not on record, so no rank can be named as late.");
    }
    free(pools.items);
    sb_index_clear(&index);
}

void sb_list_collectives(const struct sb_job_ranks *job, const struct sb_chains *chains)
{
    uint32_t *culprits = find_culprits(job, chains);
    SB_EACH (group, job->groups) {
        if (group->members.count < 2)
            continue;
        SB_EACH (call, group->members.items->series->calls) {
            struct row row = {group, call, sb_allocate(group->members.count * sizeof *row.totals),
                              0};
            list_row(job, &row, culprits[group - job->groups.items]);
            free(row.totals);
        }
    }
    free(culprits);
    list_unmatched(job);
}
