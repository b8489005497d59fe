#include "cuda/graphs/graph_nodes.h"

#include "cuda/copies.h"
#include "cuda/events.h"
#include "cuda/graphs/graph_bodies.h"
#include "driver/driver.h"

#include <stdlib.h>

#define MAX_NESTING 16

#if CUDA_VERSION >= 12030
#define ASSERT_SAME_PLACE(ours, theirs)                                                            \
    _Static_assert(offsetof(struct sb_node_parameters, ours) ==                                    \
                       offsetof(CUgraphNodeParams, theirs),                                        \
                   #theirs " moved")
ASSERT_SAME_PLACE(kernel.kern, kernel.kern);
ASSERT_SAME_PLACE(copy.shape, memcpy.copyParams);
ASSERT_SAME_PLACE(conditional.body_count, conditional.size);
ASSERT_SAME_PLACE(conditional.bodies, conditional.phGraph_out);
#endif

struct sb_node_work sb_kernel_node_work(const CUDA_KERNEL_NODE_PARAMS_v2 *launch)
{
    return (struct sb_node_work){.kernel = launch->func ? (void *)launch->func : launch->kern};
}

struct sb_node_work sb_copy_node_work(const CUDA_MEMCPY3D *copy)
{
    return (struct sb_node_work){.call_flags = sb_copy_node_flags(copy)};
}

static struct sb_node_work ask_work(CUgraphNode node, CUgraphNodeType type)
{
    CUDA_KERNEL_NODE_PARAMS_v2 launch = {0};
    CUDA_MEMCPY3D copy = {0};
    CUevent event = NULL;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && SB_DRIVER(node_kernel, node, &launch) == CUDA_SUCCESS)
        return sb_kernel_node_work(&launch);
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY && SB_DRIVER(node_copy, node, &copy) == CUDA_SUCCESS)
        return sb_copy_node_work(&copy);
    if (type == CU_GRAPH_NODE_TYPE_EVENT_RECORD &&
        SB_DRIVER(node_recorded_event, node, &event) == CUDA_SUCCESS)
        sb_event_is_shared(event);
    return (struct sb_node_work){0};
}

static bool append(struct sb_node_list *list, struct sb_listed_node node)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 16;
        struct sb_listed_node *items = realloc(list->items, capacity * sizeof *items);
        if (!items)
            return false;
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = node;
    return true;
}

/* Returns NULL past the last graph within the node. */
static CUgraph inner_graph(CUgraph graph, CUgraphNode node, CUgraphNodeType type, size_t index)
{
    if ((int)type == SB_NODE_TYPE_CONDITIONAL)
        return sb_graph_body(graph, node, index);
    CUgraph child = NULL;
    bool is_child = type == CU_GRAPH_NODE_TYPE_GRAPH && !index &&
                    SB_DRIVER(node_child, node, &child) == CUDA_SUCCESS;
    return is_child ? child : NULL;
}

static void list_graph(struct sb_node_list *list, CUgraph graph, bool asks_work,
                       struct sb_node_origin outer, int depth)
{
    size_t count = 0;
    if (depth > MAX_NESTING || SB_DRIVER(graph_nodes, graph, NULL, &count) != CUDA_SUCCESS)
        return;
    CUgraphNode *nodes = count ? calloc(count, sizeof(CUgraphNode)) : NULL;
    if (!nodes || SB_DRIVER(graph_nodes, graph, nodes, &count) != CUDA_SUCCESS)
        count = 0;
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        SB_DRIVER(node_type, nodes[i], &type);
        struct sb_listed_node node = {.handle = nodes[i],
                                      .type = type,
                                      .depth = (uint8_t)depth,
                                      .origin = sb_node_origin(nodes[i])};
        if (!node.origin.stack)
            node.origin = outer;
        if (asks_work)
            node.work = ask_work(nodes[i], type);
        if (!append(list, node))
            break;
        size_t first_inner = list->count;
        CUgraph inner = NULL;
        for (size_t j = 0; (inner = inner_graph(graph, nodes[i], type, j)); j++)
            list_graph(list, inner, asks_work, node.origin, depth + 1);
        list->items[first_inner - 1].inner_count = list->count - first_inner;
    }
    free(nodes);
}

struct sb_node_list sb_graph_nodes(CUgraph graph)
{
    struct sb_node_list list = {0};
    list_graph(&list, graph, true, (struct sb_node_origin){0}, 0);
    return list;
}

struct sb_node_list sb_graph_outline(CUgraph graph)
{
    struct sb_node_list list = {0};
    list_graph(&list, graph, false, (struct sb_node_origin){0}, 0);
    return list;
}
