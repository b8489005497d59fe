/* Follows nodes' origins into the copies that the driver makes of a graph, and lets them go with
 * it. */
#pragma once

#include "cuda/graphs/graph_nodes.h"

void sb_graph_cloned(CUgraph clone, CUgraph original);

/* A child node holds a copy of the graph that it was given. */
void sb_child_node_added(struct sb_hooked_call *call, CUgraphNode node, CUgraph original);
void sb_any_node_added(struct sb_hooked_call *call, CUgraphNode node, CUgraph graph,
                       const struct sb_node_parameters *given);

/* Before the graph or the node is destroyed. */
void sb_graph_destroying(CUgraph graph);
void sb_node_destroying(CUgraphNode node);
