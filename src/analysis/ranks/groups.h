/* Matches the ranks' series with each other. */
#pragma once

#include "analysis/ranks/account.h"
#include "result/result.h"

#define SB_NO_RANK UINT32_MAX

/* One account, as the job's step sees it. */
struct sb_job_rank {
    struct sb_rank_account *account;
    const struct sb_process *process;
    int32_t rank; /* as reported */
    bool shares_gpu;
};

struct sb_group_member {
    uint32_t rank; /* index into the job's */
    struct sb_series *series;
};

/* The series that hold the same operations: a communicator's members, or a sender and a receiver.
 */
struct sb_group {
    uint64_t communicator;
    uint32_t size;                           /* how many should take part */
    uint32_t kind;                           /* a series', but SB_NCCL_SEND for both ends */
    SB_LIST(struct sb_group_member) members; /* those that were recorded, in order */
};

struct sb_job_ranks {
    struct sb_result *result;
    SB_LIST(struct sb_job_rank) ranks;
    SB_LIST(struct sb_group) groups;
    struct sb_index members; /* a rank's index, by communicator and place */
    uint32_t largest_size;
};

/* Also makes the buckets of each group equally wide. */
struct sb_job_ranks sb_match_ranks(sb_rank_accounts *accounts, struct sb_result *result);
void sb_job_ranks_free(struct sb_job_ranks *job);

/* SB_NO_RANK if that member was not recorded. */
uint32_t sb_rank_of_member(const struct sb_job_ranks *job, uint64_t communicator, uint32_t member);

/* "AllReduce", "Recv", "CommInit". */
const char *sb_operation_name(uint32_t kind);

static inline bool sb_group_has_peers(const struct sb_group *group)
{
    return group->kind == SB_NCCL_SEND;
}

int sb_compare_ranks(const void *left, const void *right);

/* The lower one, if their number is even. Sorts them. */
uint64_t sb_lower_median(uint64_t *values, size_t count);

/* The value a third of the way up, which stands for ranks that are not late even if most are. */
uint64_t sb_lower_third(uint64_t *values, size_t count);
