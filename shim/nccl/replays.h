/* Remembers the operations of captured kernels, and records them anew at each launch of a graph. */
#pragma once

#include "cuda/hooked_call.h"
#include "nccl/communicators.h"

/* Returns what stands for the batch's operations in a graph's node, or NULL. */
const struct sb_nccl_capture *sb_nccl_capture_locked(struct sb_communicator *communicator);

extern atomic_bool sb_nccl_has_captures;

void sb_nccl_enter_replay(struct sb_hooked_call *call, CUgraphExec exec);
void sb_nccl_carry_replay(struct sb_hooked_call *call);

/* Before a graph's launch, which may block, and after it has succeeded. */
static inline void sb_nccl_replaying(struct sb_hooked_call *call, CUgraphExec exec)
{
    if (SB_UNLIKELY(sb_load_relaxed(&sb_nccl_has_captures)))
        sb_nccl_enter_replay(call, exec);
}

static inline void sb_nccl_replayed(struct sb_hooked_call *call)
{
    if (SB_UNLIKELY(sb_load_relaxed(&sb_nccl_has_captures)))
        sb_nccl_carry_replay(call);
}
