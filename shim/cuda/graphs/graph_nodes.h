/* Reads what each node of a graph does, in child graphs and conditional bodies too. */
#pragma once

#include "cuda/graphs/node_origins.h"
#include "cuda/graphs/node_parameters.h"

#include <cuda.h>
#include <stddef.h>
#include <stdint.h>

struct sb_node_work {
    void *kernel;
    uint16_t call_flags; /* that the node gives to its graph's launches */
};

struct sb_listed_node {
    CUgraphNode handle;
    size_t inner_count; /* of the nodes within it, which follow it in the list */
    CUgraphNodeType type;
    uint8_t depth;
    bool is_disabled;
    struct sb_node_work work;
    struct sb_node_origin origin; /* failing its own, that of the node around it */
};

struct sb_node_list {
    struct sb_listed_node *items;
    size_t count;
    size_t capacity;
};

/* The caller frees the items. Without memory, nodes are left out. */
struct sb_node_list sb_graph_nodes(CUgraph graph);

/* The same, without asking about their work. */
struct sb_node_list sb_graph_outline(CUgraph graph);

struct sb_node_work sb_kernel_node_work(const CUDA_KERNEL_NODE_PARAMS_v2 *launch);
struct sb_node_work sb_copy_node_work(const CUDA_MEMCPY3D *copy);
