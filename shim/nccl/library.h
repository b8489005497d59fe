/* The part of NCCL's interface that the shim uses. It has been stable since NCCL 2.18, so the build
 * needs no header of NCCL's. */
#pragma once

#include "core/base.h"

typedef unsigned sb_nccl_result;

struct sb_nccl_unique_id {
    char bytes[128];
};

/* One loaded copy's own functions, which go past our wrappers. Any may be NULL. */
struct sb_nccl_library {
    sb_nccl_result (*ask_size)(void *handle, int *size);
    sb_nccl_result (*ask_rank)(void *handle, int *rank);
    sb_nccl_result (*ask_state)(void *handle, sb_nccl_result *state);
};
