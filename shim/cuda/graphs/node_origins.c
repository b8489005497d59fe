#include "cuda/graphs/node_origins.h"

#include "core/handle_map.h"
#include "driver/driver.h"
#include "stacks/stacks.h"

/* A capture that fails frees its nodes out of our sight. */
#define MAX_NODES (1U << 19)

#define ID_BITS 24
#define ID_MASK ((1U << ID_BITS) - 1)

static struct sb_handle_map origins = SB_HANDLE_MAP_INITIALIZER;
static struct sb_handle_map nccl_captures = SB_HANDLE_MAP_INITIALIZER;

struct sb_node_origin sb_node_origin(CUgraphNode node)
{
    uint64_t packed = sb_handle_map_get(&origins, node);
    return (struct sb_node_origin){packed & ID_MASK, packed >> ID_BITS & ID_MASK,
                                   packed >> 2 * ID_BITS,
                                   (void *)sb_handle_map_get(&nccl_captures, node)};
}

void sb_node_origin_set(CUgraphNode node, struct sb_node_origin origin)
{
    uint64_t packed = (uint64_t)origin.is_captured << 2 * ID_BITS |
                      (uint64_t)origin.forward_stack << ID_BITS | origin.stack;
    sb_handle_map_set(&origins, node, origin.stack && origins.count < MAX_NODES ? packed : 0);
    sb_handle_map_set(&nccl_captures, node, (uintptr_t)origin.nccl);
}

bool sb_node_origins_exist(void)
{
    return origins.count;
}

void sb_node_added(struct sb_hooked_call *call, CUgraphNode node)
{
    uint32_t stack = sb_stack_here(&call->thread->stacks, (uintptr_t)call->hook, 0);
    sb_node_origin_set(node, (struct sb_node_origin){.stack = stack});
}

static bool makes_work_node(const struct sb_hooked_call *call)
{
    enum sb_action action = call->hook->action;
    if (action == SB_ACTION_COPY || action == SB_ACTION_MEMSET)
        return call->entry.detail.copy.bytes;
    return action == SB_ACTION_KERNEL || action == SB_ACTION_GRAPH || action == SB_ACTION_CALLBACK;
}

/* The older form fails after a programmatic launch, as it cannot tell the edge's data. */
static CUgraphNode last_captured(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode *nodes = NULL;
    const void *edges = NULL;
    size_t count = 0;
    CUresult result = SB_DRIVER(capture_edges, stream, &status, NULL, NULL, &nodes, &edges, &count);
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        result = SB_DRIVER(capture_nodes, stream, &status, NULL, NULL, &nodes, &count);
    bool is_one = result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1;
    return is_one ? nodes[0] : NULL;
}

SB_SELDOM CUgraphNode sb_node_captured(const struct sb_hooked_call *call)
{
    CUgraphNode node = makes_work_node(call) ? last_captured(call->stream_handle) : NULL;
    if (node)
        sb_node_origin_set(node, (struct sb_node_origin){call->entry.stack,
                                                         call->entry.forward_stack, true, NULL});
    return node;
}
