/* Kernels and host functions as work. */
#pragma once

#include "timeline.h"

/* NULL if the launch names no valid function or kernel. */
CUfunction sim_launched_function(const CUDA_KERNEL_NODE_PARAMS_v2 *launch);
CUresult sim_kernel_work(const CUDA_KERNEL_NODE_PARAMS_v2 *launch, struct sim_work *out);
struct sim_work sim_host_work(CUhostFn function, void *data);
