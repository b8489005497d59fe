/* Graphs. An executable graph is a copy of the graph that it was made from. */
#pragma once

#include "object.h"
#include "timeline.h"

struct sim_node_set {
    CUgraphNode *nodes;
    size_t count;
};

struct CUgraphNode_st {
    struct sim_object object;
    CUgraph graph;
    size_t index;
    CUgraphNodeType type;
    struct sim_node_set after;
    struct sim_work work;
    CUDA_KERNEL_NODE_PARAMS_v2 kernel;
    CUDA_MEMCPY3D copy;
    CUgraph child;
    CUgraph *bodies;
    size_t body_count;
    size_t chosen_body; /* none runs if it is past the last */
    bool is_disabled;
    CUevent event; /* that the node records, or waits for */
};

struct CUgraph_st {
    struct sim_object object;
    struct sim_node_set all;
};

void sim_node_set_add(struct sim_node_set *set, CUgraphNode node);
void sim_node_set_merge(struct sim_node_set *set, const struct sim_node_set *other);
void sim_node_set_clear(struct sim_node_set *set);

CUgraph sim_graph_new(enum sim_kind kind);
CUgraph sim_graph_clone(CUgraph graph, enum sim_kind kind);
void sim_graph_free(CUgraph graph);
CUgraphNode sim_graph_add(CUgraph graph, CUgraphNodeType type);
/* By node index, whether the node is in `set` or comes before one that is. The caller frees it. */
bool *sim_graph_ancestors(CUgraph graph, const struct sim_node_set *set);
CUresult sim_node_set_kernel(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *launch);
CUresult sim_node_set_copy(CUgraphNode node, const CUDA_MEMCPY3D *copy);
CUDA_KERNEL_NODE_PARAMS_v2 sim_kernel_params_from_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *launch);
