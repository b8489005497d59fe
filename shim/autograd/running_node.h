/* Finds the autograd node that the calling thread is running, and the stack that made it. */
#pragma once

#include "autograd/forward_stacks.h"
#include "autograd/libtorch.h"

struct sb_forward sb_running_node_find(const struct sb_node_layout *layout);

/* Zeros outside a backward pass, and in any other program. */
static inline struct sb_forward sb_running_forward(void)
{
    const struct sb_node_layout *layout =
        atomic_load_explicit(&sb_libtorch.layout, memory_order_acquire);
    return layout ? sb_running_node_find(layout) : (struct sb_forward){0};
}
