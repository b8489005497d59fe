/* Finds the line that made an operation, where another line launched it. */
#pragma once

#include "analysis/input/input.h"

/* Sets the descriptor's origin for work that `stack` enqueued while PyTorch ran the autograd node
 * that `forward_stack` made. */
void sb_set_forward_origin(struct sb_input *input, struct sb_op_descriptor *descriptor,
                           uint32_t stack, uint32_t forward_stack);

/* The same for a node that `stack` captured or added. */
void sb_set_graph_origin(struct sb_input *input, struct sb_op_descriptor *descriptor,
                         uint32_t stack, enum sb_origin_kind kind);
