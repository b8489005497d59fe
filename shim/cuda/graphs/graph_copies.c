#include "cuda/graphs/graph_copies.h"

#include "cuda/graphs/graph_bodies.h"
#include "driver/driver.h"

#include <stdlib.h>

static bool are_alike(const struct sb_node_list *one, const struct sb_node_list *other)
{
    bool is_alike = one->count == other->count;
    for (size_t i = 0; is_alike && i < one->count; i++)
        is_alike = one->items[i].type == other->items[i].type;
    return is_alike;
}

/* The driver lists a copy's nodes in the original's order. Without originals, it forgets them. */
static void inherit(CUgraph copy, const struct sb_node_list *originals)
{
    struct sb_node_list list = sb_graph_outline(copy);
    bool is_alike = originals && are_alike(&list, originals);
    for (size_t i = 0; i < list.count; i++)
        sb_node_origin_set(list.items[i].handle,
                           is_alike ? originals->items[i].origin : (struct sb_node_origin){0});
    free(list.items);
}

void sb_graph_cloned(CUgraph clone, CUgraph original)
{
    struct sb_node_list originals = sb_graph_outline(original);
    inherit(clone, &originals);
    free(originals.items);
}

static void inherit_in_child(CUgraphNode node, const struct sb_node_list *originals)
{
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUgraph child = NULL;
    if (SB_DRIVER(node_type, node, &type) == CUDA_SUCCESS && type == CU_GRAPH_NODE_TYPE_GRAPH &&
        SB_DRIVER(node_child, node, &child) == CUDA_SUCCESS)
        inherit(child, originals);
}

void sb_child_node_added(struct sb_hooked_call *call, CUgraphNode node, CUgraph original)
{
    sb_node_added(call, node);
    struct sb_node_list originals = sb_graph_outline(original);
    inherit_in_child(node, &originals);
    free(originals.items);
}

void sb_any_node_added(struct sb_hooked_call *call, CUgraphNode node, CUgraph graph,
                       const struct sb_node_parameters *given)
{
    sb_graph_node_added(node, graph, given);
    if (given->type == CU_GRAPH_NODE_TYPE_GRAPH)
        sb_child_node_added(call, node, given->child);
    else
        sb_node_added(call, node);
}

void sb_graph_destroying(CUgraph graph)
{
    if (graph && sb_node_origins_exist())
        inherit(graph, NULL);
    sb_graph_bodies_forget(graph);
}

void sb_node_destroying(CUgraphNode node)
{
    if (node && sb_node_origin(node).stack) {
        inherit_in_child(node, NULL);
        sb_node_origin_set(node, (struct sb_node_origin){0});
    }
    sb_graph_bodies_forget_node(node);
}
