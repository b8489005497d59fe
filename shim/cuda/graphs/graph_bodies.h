/* The graphs inside conditional nodes. Before CUDA 13.2 the driver tells them only once, to the
 * call that adds the node. */
#pragma once

#include "cuda/graphs/node_parameters.h"

void sb_graph_node_added(CUgraphNode node, CUgraph graph, const struct sb_node_parameters *given);

/* Returns NULL past the node's last body. */
CUgraph sb_graph_body(CUgraph graph, CUgraphNode node, size_t index);

/* Before the graph or the node is destroyed. */
void sb_graph_bodies_forget(CUgraph graph);
void sb_graph_bodies_forget_node(CUgraphNode node);
