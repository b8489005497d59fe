#include "analysis/ranks/groups.h"

#include "analysis/ranks/buckets.h"
#include "support/times.h"

#include <stdlib.h>

const char *sb_operation_name(uint32_t kind)
{
    static const char *const names[SB_NCCL_KIND_COUNT] = {
        [SB_NCCL_ALL_REDUCE] = "AllReduce",
        [SB_NCCL_ALL_GATHER] = "AllGather",
        [SB_NCCL_REDUCE_SCATTER] = "ReduceScatter",
        [SB_NCCL_ALL_TO_ALL] = "AllToAll",
        [SB_NCCL_BROADCAST] = "Broadcast",
        [SB_NCCL_REDUCE] = "Reduce",
        [SB_NCCL_GATHER] = "Gather",
        [SB_NCCL_SCATTER] = "Scatter",
        [SB_NCCL_SEND] = "Send",
        [SB_NCCL_RECEIVE] = "Recv",
        [SB_NCCL_CREATE] = "CommInit",
        [SB_NCCL_SPLIT] = "CommSplit",
        [SB_NCCL_DESTROY] = "CommDestroy",
        [SB_NCCL_ABORT] = "CommAbort",
    };
    return kind < SB_NCCL_KIND_COUNT ? names[kind] : "operation";
}

int sb_compare_ranks(const void *left, const void *right)
{
    return sb_order(*(const uint32_t *)left, *(const uint32_t *)right);
}

uint64_t sb_lower_third(uint64_t *values, size_t count)
{
    sb_lower_median(values, count);
    return count ? values[(count - 1) / 3] : 0;
}

uint64_t sb_lower_median(uint64_t *values, size_t count)
{
    if (!count)
        return 0;
    qsort(values, count, sizeof *values, sb_compare_ns);
    return values[(count - 1) / 2];
}

uint32_t sb_rank_of_member(const struct sb_job_ranks *job, uint64_t communicator, uint32_t member)
{
    size_t rank = SB_NO_RANK;
    sb_index_find(&job->members, SB_KEY(communicator, member), &rank);
    return (uint32_t)rank;
}

/* A launcher's rank is the one that users know, but it names a process and not a GPU. */
static int32_t reported_rank(const struct sb_rank_account *account,
                             const struct sb_process *process, uint32_t accounts_with_series)
{
    const struct sb_series *largest = NULL;
    SB_EACH (series, account->series) {
        /* Only a launch shows which of a process's GPUs a communicator is on. */
        bool is_placed = accounts_with_series <= 1 || series->calls.count || series->entries.count;
        if (is_placed && series->size && (!largest || series->size > largest->size))
            largest = series;
    }
    if (largest && (process->rank < 0 || accounts_with_series > 1))
        return (int32_t)largest->member;
    return process->rank;
}

static bool has_members(const struct sb_rank_account *account)
{
    SB_EACH (series, account->series)
        if (series->communicator)
            return true;
    return false;
}

static void list_ranks(struct sb_job_ranks *job, sb_rank_accounts *accounts)
{
    const struct sb_result *result = job->result;
    uint32_t *counts = sb_allocate((result->processes.count + 1) * sizeof *counts);
    bool *shares = sb_allocate(result->processes.count + 1);
    SB_EACH (account, *accounts)
        counts[account->process] += has_members(account);
    SB_EACH (gpu, result->shared_gpus)
        SB_EACH (process, gpu->processes)
            shares[*process] = true;
    SB_EACH (account, *accounts) {
        const struct sb_process *process = &result->processes.items[account->process];
        *SB_APPEND(job->ranks) = (struct sb_job_rank){
            account, process, reported_rank(account, process, counts[account->process]),
            shares[account->process]};
    }
    free(counts);
    free(shares);
}

static void join(struct sb_job_ranks *job, struct sb_index *index, uint32_t rank,
                 struct sb_series *series)
{
    bool has_peer = sb_nccl_has_peer(series->kind);
    if (!series->communicator || series->size < 2 || (has_peer && series->peer == series->member))
        return;
    /* Two that claim one place are a copy of a recording, or damage. */
    if (sb_index_of(&job->members, SB_KEY(series->communicator, series->member), rank) != rank)
        return;
    bool sends = series->kind == SB_NCCL_SEND;
    uint32_t kind = has_peer ? SB_NCCL_SEND : series->kind;
    uint32_t sender = !has_peer ? 0 : sends ? series->member : series->peer;
    uint32_t receiver = !has_peer ? 0 : sends ? series->peer : series->member;
    struct sb_group *group =
        SB_ITEM_FOR(index, SB_KEY(series->communicator, kind, sender, receiver), job->groups);
    group->communicator = series->communicator;
    group->size = has_peer ? 2 : series->size;
    group->kind = kind;
    *SB_APPEND(group->members) = (struct sb_group_member){rank, series};
    job->largest_size = (uint32_t)sb_max(job->largest_size, series->size);
}

static int by_place(const void *left, const void *right)
{
    return sb_order(((const struct sb_group_member *)left)->series->member,
                    ((const struct sb_group_member *)right)->series->member);
}

struct sb_job_ranks sb_match_ranks(sb_rank_accounts *accounts, struct sb_result *result)
{
    struct sb_job_ranks job = {.result = result};
    list_ranks(&job, accounts);
    struct sb_index index = {0};
    for (uint32_t rank = 0; rank < job.ranks.count; rank++)
        SB_EACH (series, job.ranks.items[rank].account->series)
            join(&job, &index, rank, series);
    sb_index_clear(&index);
    SB_EACH (group, job.groups) {
        SB_SORT(group->members, by_place);
        uint32_t shift = 0;
        SB_EACH (member, group->members)
            shift = (uint32_t)sb_max(shift, member->series->buckets.shift);
        SB_EACH (member, group->members)
            sb_buckets_widen(&member->series->buckets, shift);
    }
    return job;
}

void sb_job_ranks_free(struct sb_job_ranks *job)
{
    SB_EACH (group, job->groups)
        free(group->members.items);
    free(job->groups.items);
    free(job->ranks.items);
    sb_index_clear(&job->members);
}
