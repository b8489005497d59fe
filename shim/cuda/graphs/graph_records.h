/* Puts what an executable graph holds on record. */
#pragma once

#include "cuda/graphs/graph_nodes.h"

/* Returns the id of the graph with these nodes, defining it if it is new, or 0. */
uint32_t sb_graph_record(const struct sb_node_list *list);
