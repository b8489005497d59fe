/* The NCCL operations that a launch carries. */
#pragma once

#include "analysis/timeline/tracker.h"
#include "recording/nccl_records.h"

struct sb_carried {
    uint64_t host_ns; /* the time so far in which the host was not blocked, once that is known */
    size_t count;
    struct sb_nccl_operation_record operations[];
};

/* Gives a launch record's operation to the work that its thread is enqueueing. */
void sb_take_nccl_launch(struct sb_tracker *tracker, const struct sb_nccl_operation_record *record);
