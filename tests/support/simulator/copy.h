/* Copies and memsets: what they move, how long that takes, and when the caller waits. */
#pragma once

#include "timeline.h"

enum sim_wait {
    SIM_SYNCHRONOUS,
    SIM_ASYNCHRONOUS
};

CUresult sim_copy_work(const CUDA_MEMCPY3D *copy, struct sim_work *out);
CUresult sim_memset_work(const CUDA_MEMSET_NODE_PARAMS *fill, struct sim_work *out);
CUresult sim_copy(const CUDA_MEMCPY3D *copy, CUstream stream, enum sim_wait wait);
CUresult sim_memset(const CUDA_MEMSET_NODE_PARAMS *fill, CUstream stream, enum sim_wait wait);
