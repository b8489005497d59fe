/* Builds the series of one process from its NCCL records and from its operations as they end. */
#pragma once

#include "analysis/ranks/pass/device_time.h"
#include "recording/reader/record.h"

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

void sb_series_take_record(struct sb_series_set *set, const union sb_record *record);

/* An sb_communication_hook for a set. */
void sb_series_take_end(void *data, struct sb_device_time *time, const struct sb_bucket *own,
                        const struct sb_busy *ended);

/* A launch that had not ended with the recording. It was ready to run from `ready_ns`, or never. */
void sb_series_take_unfinished(struct sb_series_set *set, const struct sb_carried *carried,
                               uint32_t device, uint64_t ready_ns);

/* Completes each sb_series, which the caller then takes over. */
void sb_series_finish(struct sb_series_set *set);
void sb_series_set_free(struct sb_series_set *set);

/* How many ranks the job is taken to have. */
uint64_t sb_job_size(const struct sb_series_set *set);
