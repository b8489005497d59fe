/* Tells which operations a kernel's launch carries. */
#pragma once

#include "cuda/call_records.h"
#include "nccl/operations.h"

void sb_nccl_match_launch(struct sb_hooked_call *call, void *kernel, void **arguments,
                          void **extra);

/* After a launch has succeeded. A program without NCCL pays for one load. */
static inline void sb_nccl_launched(struct sb_hooked_call *call, void *kernel, void **arguments,
                                    void **extra)
{
    if (SB_UNLIKELY(sb_load_relaxed(&sb_expects_collective)))
        sb_nccl_match_launch(call, kernel, arguments, extra);
}
