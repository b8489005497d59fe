/* Describes each different operation once. */
#pragma once

#include "analysis/input/input.h"

/* What a call enqueues. `forward_stack` is 0 outside a backward pass. */
const struct sb_op_descriptor *
sb_describe_op(struct sb_input *input, const struct sb_call_record *call, uint32_t forward_stack);

/* Launches that ran long together. If all are one kernel from one line, that is the answer. */
const struct sb_op_descriptor *sb_describe_group(struct sb_input *input,
                                                 const struct sb_op_descriptor *const *launches,
                                                 size_t count);

/* One node of a launch of the graph. */
const struct sb_op_descriptor *sb_describe_node(struct sb_input *input,
                                                const struct sb_op_descriptor *graph,
                                                const struct sb_activity_record *activity);

/* The same, with the origin of the node that it has turned out to be. */
const struct sb_op_descriptor *sb_describe_paired_node(struct sb_input *input,
                                                       const struct sb_op_descriptor *timed,
                                                       const struct sb_graph_node *node);
