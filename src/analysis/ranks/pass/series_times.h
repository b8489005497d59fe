/* A process's series while they grow, and how an operation's times go into one. */
#pragma once

#include "analysis/ranks/pass/device_time.h"

struct sb_growing_series {
    struct sb_series series;
    uint32_t communicator; /* as the process numbers it; 0 for kernels that NCCL did not explain */
    struct sb_index call_index;

    /* As they were when its last operation ended. */
    uint64_t end_ns;
    uint64_t own_ns;
    uint64_t host_ns;
    uint64_t kernels;
    uint64_t launches_of_new_work;
    struct sb_bucket causes; /* the largest since then */

    /* Its first entry that has not been launched, if `thread` is set. */
    struct sb_nccl_operation_record unlaunched;
    uint64_t failed_ns; /* when NCCL returned an error for that */
};

struct sb_member_state {
    bool has_device;
    uint32_t device;
    uint64_t aborted_ns;
};

/* All zeros but the first two is empty. */
struct sb_series_set {
    struct sb_input *input;
    const struct sb_cause_table *table;
    struct sb_index index;
    SB_LIST(struct sb_growing_series) list;
    SB_LIST(struct sb_member_state) members; /* by communicator */
    SB_LIST(uint32_t) with_causes;           /* places in the list */
    SB_LIST(uint32_t) unlaunched;
    size_t count_with_buckets;
    uint32_t largest_size;
    bool has_repeated;
};

/* Takes an operation that has finished. */
void sb_series_add_times(struct sb_series_set *set, struct sb_growing_series *growing,
                         const struct sb_nccl_operation_record *operation,
                         const struct sb_device_time *time, const struct sb_busy *ended);

/* How many ranks the job is taken to have. */
uint64_t sb_job_size(const struct sb_series_set *set);
