/* Names the nodes of graphs, with the lines that made them. */
#pragma once

#include "analysis/input/input.h"

/* Sets a graph launch's `nodes` from its `graph`. */
void sb_list_graph_nodes(struct sb_input *input, struct sb_op_descriptor *launch);

/* NULL if the graph has no node of that name, which is interned. */
const struct sb_namesakes *sb_nodes_named(struct sb_input *input, uint32_t graph, const char *name);

/* Leaves the descriptor alone if the node has no stack. */
void sb_set_node_origin(struct sb_input *input, struct sb_op_descriptor *descriptor,
                        const struct sb_graph_node *node);

const char *sb_name_node(struct sb_input *input, enum sb_action action, uint32_t name_string);
