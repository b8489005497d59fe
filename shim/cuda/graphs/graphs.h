/* Names each executable graph by its kernels, and follows the changes that are made to it. */
#pragma once

#include "cuda/graphs/graph_nodes.h"
#include "cuda/hooked_call.h"

void sb_graph_instantiated(CUgraphExec exec, CUgraph graph);
void sb_graph_forget(CUgraphExec exec);

/* After an update has succeeded. A node is one of the graph that `exec` was instantiated from. */
void sb_graph_updated(CUgraphExec exec, CUgraph graph);
void sb_graph_child_updated(CUgraphExec exec, CUgraphNode node, CUgraph child);
void sb_graph_work_updated(CUgraphExec exec, CUgraphNode node, struct sb_node_work work);
void sb_graph_node_updated(CUgraphExec exec, CUgraphNode node,
                           const struct sb_node_parameters *given);
void sb_graph_node_enabled(CUgraphExec exec, CUgraphNode node, bool is_enabled);

/* Visits what NCCL captured into the graph, in the order of its nodes. It holds the graphs' lock.
 */
void sb_graph_each_capture(CUgraphExec exec, void (*visit)(const struct sb_nccl_capture *capture));

void sb_graph_launch(struct sb_hooked_call *call, CUgraphExec exec, CUstream stream);
