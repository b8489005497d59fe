/* Names the nodes of graphs, with the lines that made them. */
#pragma once

#include "analysis/input/input.h"

/* Sets a graph launch's `nodes` from its `graph`. */
void sb_list_graph_nodes(struct sb_input *input, struct sb_op_descriptor *launch);

/* Which of the graph's nodes CUPTI has timed, or one with the same origin. NULL if it is unsure. */
const struct sb_graph_node *sb_find_graph_node(struct sb_input *input, uint32_t graph,
                                               const struct sb_activity_record *activity);

/* Leaves the descriptor alone if the node has no stack. */
void sb_set_node_origin(struct sb_input *input, struct sb_op_descriptor *descriptor,
                        const struct sb_graph_node *node);

const char *sb_name_node(struct sb_input *input, enum sb_action action, uint32_t name_string);
enum sb_action sb_action_of_activity(const struct sb_activity_record *activity);
