/* The records of NCCL that a checkpoint carries: those of the calls that it carries, the operations
 * that are yet to be launched, and how far each series has got. Places are as for ranges. */
#pragma once

#include "recording/checkpoints/carried_ranges.h"

struct sb_carried_nccl_record;

/* All zeros is an empty set. */
struct sb_carried_nccl {
    SB_LIST(struct sb_carried_nccl_record) kept;
    size_t prune_at;
    size_t written;
};

/* `call_place` is that of the call which the record's thread has open, if any. Returns whether it
 * is time to prune. */
bool sb_carried_nccl_take(struct sb_carried_nccl *nccl, const union sb_record *record,
                          uint64_t place, uint64_t call_place);

/* `calls` are the places of the calls that may yet be carried, in order. */
void sb_carried_nccl_prune(struct sb_carried_nccl *nccl, const sb_places *calls);

/* After the last pruning, gives the records in order: the next one, if it lies before the place. */
const union sb_record *sb_carried_nccl_next(struct sb_carried_nccl *nccl, uint64_t before_place);
