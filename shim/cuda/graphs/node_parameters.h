/* CU_GRAPH_NODE_TYPE_CONDITIONAL and CUgraphNodeParams, which headers before 12.3 lack. */
#pragma once

#include <cuda.h>
#include <stdint.h>

#define SB_NODE_TYPE_CONDITIONAL 13

struct sb_node_parameters {
    int type;
    int reserved[3];
    union {
        CUDA_KERNEL_NODE_PARAMS_v2 kernel;
        struct {
            int flags[2];
            CUcontext context;
            CUDA_MEMCPY3D shape;
        } copy;
        CUgraph child;
        CUevent event;
        struct {
            uint64_t handle;
            uint32_t type;
            uint32_t body_count;
            CUgraph *bodies;
        } conditional;
    };
};
