/* Remembers the stack that captured or added each node of a graph. */
#pragma once

#include "cuda/hooked_call.h"

/* All zeros if it is not known. */
struct sb_node_origin {
    uint32_t stack;
    uint32_t forward_stack; /* if it was captured in a backward pass */
    bool is_captured;
    const struct sb_nccl_capture *nccl; /* the operations that its kernel carries */
};

struct sb_node_origin sb_node_origin(CUgraphNode node);

/* Zeros forget the node. */
void sb_node_origin_set(CUgraphNode node, struct sb_node_origin origin);
bool sb_node_origins_exist(void);

/* After a call that added the node. */
void sb_node_added(struct sb_hooked_call *call, CUgraphNode node);

/* After a call whose stream was capturing. Returns the node that it made, or NULL. */
CUgraphNode sb_node_captured(const struct sb_hooked_call *call);
