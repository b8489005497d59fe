/* Building graphs and reading them back. */
#include "graph.h"

#include "copy.h"
#include "launch.h"

#include <stdlib.h>
#include <string.h>

static void append(struct sim_node_set *set, CUgraphNode node)
{
    set->nodes = sim_resize(set->nodes, (set->count + 1) * sizeof *set->nodes);
    set->nodes[set->count++] = node;
}

void sim_node_set_add(struct sim_node_set *set, CUgraphNode node)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->nodes[i] == node)
            return;
    append(set, node);
}

void sim_node_set_merge(struct sim_node_set *set, const struct sim_node_set *other)
{
    for (size_t i = 0; i < other->count; i++)
        sim_node_set_add(set, other->nodes[i]);
}

void sim_node_set_clear(struct sim_node_set *set)
{
    free(set->nodes);
    *set = (struct sim_node_set){0};
}

CUgraph sim_graph_new(enum sim_kind kind)
{
    return sim_object_new(kind, sizeof(struct CUgraph_st));
}

CUgraphNode sim_graph_add(CUgraph graph, CUgraphNodeType type)
{
    CUgraphNode node = sim_object_new(SIM_NODE, sizeof *node);
    node->graph = graph;
    node->index = graph->all.count;
    node->type = type;
    append(&graph->all, node);
    return node;
}

CUgraph sim_graph_clone(CUgraph graph, enum sim_kind kind)
{
    CUgraph clone = sim_graph_new(kind);
    for (size_t i = 0; i < graph->all.count; i++)
        sim_graph_add(clone, graph->all.nodes[i]->type);
    for (size_t i = 0; i < graph->all.count; i++) {
        CUgraphNode from = graph->all.nodes[i], to = clone->all.nodes[i];
        to->work = from->work;
        to->kernel = from->kernel;
        to->copy = from->copy;
        to->event = from->event;
        to->bodies = from->bodies ? sim_zeroed(from->body_count * sizeof(CUgraph)) : NULL;
        to->body_count = from->body_count;
        to->chosen_body = from->chosen_body;
        for (size_t j = 0; to->bodies && j < from->body_count; j++)
            to->bodies[j] = sim_graph_clone(from->bodies[j], SIM_GRAPH);
        to->child = from->child ? sim_graph_clone(from->child, SIM_GRAPH) : NULL;
        for (size_t j = 0; j < from->after.count; j++)
            append(&to->after, clone->all.nodes[from->after.nodes[j]->index]);
    }
    return clone;
}

static void free_node(CUgraphNode node)
{
    if (node->child)
        sim_graph_free(node->child);
    for (size_t i = 0; i < node->body_count; i++)
        sim_graph_free(node->bodies[i]);
    free(node->bodies);
    sim_node_set_clear(&node->after);
    sim_object_free(node);
}

void sim_graph_free(CUgraph graph)
{
    for (size_t i = 0; i < graph->all.count; i++)
        free_node(graph->all.nodes[i]);
    sim_node_set_clear(&graph->all);
    sim_object_free(graph);
}

static void mark_ancestors(bool *marked, const struct sim_node_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (!marked[set->nodes[i]->index]) {
            marked[set->nodes[i]->index] = true;
            mark_ancestors(marked, &set->nodes[i]->after);
        }
}

bool *sim_graph_ancestors(CUgraph graph, const struct sim_node_set *set)
{
    bool *marked = sim_zeroed(graph->all.count * sizeof *marked);
    mark_ancestors(marked, set);
    return marked;
}

static bool is_node_of_type(CUgraphNode node, CUgraphNodeType type)
{
    return sim_is(node, SIM_NODE) && node->type == type;
}

CUresult sim_node_set_kernel(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *launch)
{
    if (!is_node_of_type(node, CU_GRAPH_NODE_TYPE_KERNEL))
        return CUDA_ERROR_INVALID_VALUE;
    SIM_TRY(sim_kernel_work(launch, &node->work));
    node->kernel = *launch;
    /* They point into the caller's frame, and the work already holds what they said. */
    node->kernel.kernelParams = node->kernel.extra = NULL;
    if (sim_is(launch->func, SIM_KERNEL))
        node->kernel.kern = (CUkernel)launch->func;
    node->kernel.func = sim_launched_function(launch);
    return CUDA_SUCCESS;
}

CUresult sim_node_set_copy(CUgraphNode node, const CUDA_MEMCPY3D *copy)
{
    if (!is_node_of_type(node, CU_GRAPH_NODE_TYPE_MEMCPY))
        return CUDA_ERROR_INVALID_VALUE;
    SIM_TRY(sim_copy_work(copy, &node->work));
    node->copy = *copy;
    return CUDA_SUCCESS;
}

CUDA_KERNEL_NODE_PARAMS_v2 sim_kernel_params_from_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *launch)
{
    CUDA_KERNEL_NODE_PARAMS_v2 wider = {0};
    if (launch)
        memcpy(&wider, launch, sizeof *launch);
    return wider;
}

/* Where a new node goes. */
struct place {
    CUgraphNode *out;
    CUgraph graph;
    const CUgraphNode *after;
    size_t count;
};

static CUresult add_node(struct place place, CUgraphNodeType type, struct sim_work work)
{
    if (!sim_is(place.graph, SIM_GRAPH) || !place.out || (place.count && !place.after))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < place.count; i++)
        if (!sim_is(place.after[i], SIM_NODE) || place.after[i]->graph != place.graph)
            return CUDA_ERROR_INVALID_VALUE;
    CUgraphNode node = sim_graph_add(place.graph, type);
    node->work = work;
    for (size_t i = 0; i < place.count; i++)
        sim_node_set_add(&node->after, place.after[i]);
    *place.out = node;
    return CUDA_SUCCESS;
}

static CUresult add_kernel(struct place place, const CUDA_KERNEL_NODE_PARAMS_v2 *launch)
{
    struct sim_work work;
    SIM_TRY(sim_kernel_work(launch, &work));
    SIM_TRY(add_node(place, CU_GRAPH_NODE_TYPE_KERNEL, work));
    return sim_node_set_kernel(*place.out, launch);
}

static CUresult add_kernel_v1(struct place place, const CUDA_KERNEL_NODE_PARAMS_v1 *launch)
{
    CUDA_KERNEL_NODE_PARAMS_v2 wider = sim_kernel_params_from_v1(launch);
    return add_kernel(place, &wider);
}

static CUresult add_child(struct place place, CUgraph child)
{
    if (!sim_is(child, SIM_GRAPH) || child == place.graph)
        return CUDA_ERROR_INVALID_VALUE;
    SIM_TRY(add_node(place, CU_GRAPH_NODE_TYPE_GRAPH, (struct sim_work){0}));
    (*place.out)->child = sim_graph_clone(child, SIM_GRAPH);
    return CUDA_SUCCESS;
}

static CUresult add_copy(struct place place, const CUDA_MEMCPY3D *copy)
{
    struct sim_work work;
    SIM_TRY(sim_copy_work(copy, &work));
    SIM_TRY(add_node(place, CU_GRAPH_NODE_TYPE_MEMCPY, work));
    return sim_node_set_copy(*place.out, copy);
}

static CUresult add_memset(struct place place, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    struct sim_work work;
    SIM_TRY(sim_memset_work(fill, &work));
    return add_node(place, CU_GRAPH_NODE_TYPE_MEMSET, work);
}

static CUresult add_host_function(struct place place, const CUDA_HOST_NODE_PARAMS *host)
{
    if (!host || !host->fn)
        return CUDA_ERROR_INVALID_VALUE;
    return add_node(place, CU_GRAPH_NODE_TYPE_HOST, sim_host_work(host->fn, host->userData));
}

static CUresult add_event(struct place place, CUgraphNodeType type, CUevent event)
{
    if (!sim_is(event, SIM_EVENT))
        return CUDA_ERROR_INVALID_VALUE;
    SIM_TRY(add_node(place, type, (struct sim_work){0}));
    (*place.out)->event = event;
    return CUDA_SUCCESS;
}

static CUresult add_edges(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!sim_is(from[i], SIM_NODE) || !sim_is(to[i], SIM_NODE) || from[i]->graph != graph ||
            to[i]->graph != graph || from[i] == to[i])
            return CUDA_ERROR_INVALID_VALUE;
        bool *before = sim_graph_ancestors(graph, &from[i]->after);
        bool closes_a_cycle = before[to[i]->index];
        free(before);
        if (closes_a_cycle)
            return CUDA_ERROR_INVALID_VALUE;
        sim_node_set_add(&to[i]->after, from[i]);
    }
    return CUDA_SUCCESS;
}

static CUresult get_nodes(CUgraph graph, CUgraphNode *out, size_t *count)
{
    if (!sim_is(graph, SIM_GRAPH) || !count)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; out && i < *count; i++)
        out[i] = i < graph->all.count ? graph->all.nodes[i] : NULL;
    if (!out || *count > graph->all.count)
        *count = graph->all.count;
    return CUDA_SUCCESS;
}

static CUresult get_kernel(CUgraphNode node, void *out, size_t bytes)
{
    if (!is_node_of_type(node, CU_GRAPH_NODE_TYPE_KERNEL) || !out)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(out, &node->kernel, bytes);
    return CUDA_SUCCESS;
}

static CUresult set_kernel_v1(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *launch)
{
    CUDA_KERNEL_NODE_PARAMS_v2 wider = sim_kernel_params_from_v1(launch);
    return sim_node_set_kernel(node, &wider);
}

static CUresult destroy(CUgraph graph)
{
    if (!sim_is(graph, SIM_GRAPH))
        return CUDA_ERROR_INVALID_VALUE;
    sim_graph_free(graph);
    return CUDA_SUCCESS;
}

static void remove_from(struct sim_node_set *set, CUgraphNode node)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->nodes[i] != node)
            set->nodes[kept++] = set->nodes[i];
    set->count = kept;
}

static CUresult destroy_node(CUgraphNode node)
{
    if (!sim_is(node, SIM_NODE))
        return CUDA_ERROR_INVALID_VALUE;
    struct sim_node_set *all = &node->graph->all;
    remove_from(all, node);
    for (size_t i = 0; i < all->count; i++) {
        all->nodes[i]->index = i;
        remove_from(&all->nodes[i]->after, node);
    }
    free_node(node);
    return CUDA_SUCCESS;
}

#define PLACE_PARAMETERS CUgraphNode *out, CUgraph graph, const CUgraphNode *after, size_t count
#define PLACE ((struct place){out, graph, after, count})

SIM_CALL(cuGraphCreate, , 10000, (CUgraph * out, unsigned flags),
         SIM_PUT(out, sim_graph_new(SIM_GRAPH)));
SIM_CALL(cuGraphDestroy, , 10000, (CUgraph graph), destroy(graph));
SIM_CALL(cuGraphDestroyNode, , 10000, (CUgraphNode node), destroy_node(node));
SIM_CALL(cuGraphMemcpyNodeGetParams, , 10000, (CUgraphNode node, CUDA_MEMCPY3D *out),
         is_node_of_type(node, CU_GRAPH_NODE_TYPE_MEMCPY) ? SIM_PUT(out, node->copy)
                                                          : CUDA_ERROR_INVALID_VALUE);
SIM_CALL(cuGraphClone, , 10000, (CUgraph * out, CUgraph graph),
         sim_is(graph, SIM_GRAPH) ? SIM_PUT(out, sim_graph_clone(graph, SIM_GRAPH))
                                  : CUDA_ERROR_INVALID_VALUE);
SIM_CALL(cuGraphAddEmptyNode, , 10000, (PLACE_PARAMETERS),
         add_node(PLACE, CU_GRAPH_NODE_TYPE_EMPTY, (struct sim_work){0}));
SIM_CALL(cuGraphAddKernelNode, , 10000,
         (PLACE_PARAMETERS, const CUDA_KERNEL_NODE_PARAMS_v1 *launch),
         add_kernel_v1(PLACE, launch));
SIM_CALL(cuGraphAddKernelNode, _v2, 12000,
         (PLACE_PARAMETERS, const CUDA_KERNEL_NODE_PARAMS_v2 *launch), add_kernel(PLACE, launch));
SIM_CALL(cuGraphAddChildGraphNode, , 10000, (PLACE_PARAMETERS, CUgraph child),
         add_child(PLACE, child));
SIM_CALL(cuGraphAddMemcpyNode, , 10000,
         (PLACE_PARAMETERS, const CUDA_MEMCPY3D *copy, CUcontext context), add_copy(PLACE, copy));
SIM_CALL(cuGraphAddMemsetNode, , 10000,
         (PLACE_PARAMETERS, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context),
         add_memset(PLACE, fill));
SIM_CALL(cuGraphAddHostNode, , 10000, (PLACE_PARAMETERS, const CUDA_HOST_NODE_PARAMS *host),
         add_host_function(PLACE, host));
SIM_CALL(cuGraphAddEventRecordNode, , 11010, (PLACE_PARAMETERS, CUevent event),
         add_event(PLACE, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
SIM_CALL(cuGraphAddEventWaitNode, , 11010, (PLACE_PARAMETERS, CUevent event),
         add_event(PLACE, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event));
SIM_CALL(cuGraphEventRecordNodeGetEvent, , 11010, (CUgraphNode node, CUevent *out),
         is_node_of_type(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD) ? SIM_PUT(out, node->event)
                                                                : CUDA_ERROR_INVALID_VALUE);
SIM_CALL(cuGraphEventWaitNodeGetEvent, , 11010, (CUgraphNode node, CUevent *out),
         is_node_of_type(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT) ? SIM_PUT(out, node->event)
                                                              : CUDA_ERROR_INVALID_VALUE);
SIM_CALL(cuGraphAddDependencies, , 10000,
         (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count),
         add_edges(graph, from, to, count));
SIM_CALL(cuGraphGetNodes, , 10000, (CUgraph graph, CUgraphNode *out, size_t *count),
         get_nodes(graph, out, count));
SIM_CALL(cuGraphNodeGetType, , 10000, (CUgraphNode node, CUgraphNodeType *out),
         sim_is(node, SIM_NODE) ? SIM_PUT(out, node->type) : CUDA_ERROR_INVALID_VALUE);
SIM_CALL(cuGraphChildGraphNodeGetGraph, , 10000, (CUgraphNode node, CUgraph *out),
         is_node_of_type(node, CU_GRAPH_NODE_TYPE_GRAPH) ? SIM_PUT(out, node->child)
                                                         : CUDA_ERROR_INVALID_VALUE);
SIM_CALL(cuGraphKernelNodeGetParams, , 10000, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *out),
         get_kernel(node, out, sizeof *out));
SIM_CALL(cuGraphKernelNodeGetParams, _v2, 12000,
         (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *out), get_kernel(node, out, sizeof *out));
SIM_CALL(cuGraphKernelNodeSetParams, , 10000,
         (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *launch), set_kernel_v1(node, launch));
SIM_CALL(cuGraphKernelNodeSetParams, _v2, 12000,
         (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *launch),
         sim_node_set_kernel(node, launch));

#if CUDA_VERSION >= 12030
/* Kernels compute nothing, so a condition keeps its default value, which is its handle here. */
static CUresult add_conditional(struct place place, CUDA_CONDITIONAL_NODE_PARAMS *given)
{
    if (!given->size)
        return CUDA_ERROR_INVALID_VALUE;
    SIM_TRY(add_node(place, CU_GRAPH_NODE_TYPE_CONDITIONAL, (struct sim_work){0}));
    CUgraphNode node = *place.out;
    node->chosen_body = given->type > CU_GRAPH_COND_TYPE_WHILE ? given->handle : !given->handle;
    node->body_count = given->size;
    given->phGraph_out = node->bodies = sim_zeroed(given->size * sizeof(CUgraph));
    for (size_t i = 0; i < given->size; i++)
        node->bodies[i] = sim_graph_new(SIM_GRAPH);
    return CUDA_SUCCESS;
}

static CUresult add_any(struct place place, CUgraphNodeParams *given)
{
    if (!given)
        return CUDA_ERROR_INVALID_VALUE;
    switch (given->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return add_kernel(place, (CUDA_KERNEL_NODE_PARAMS_v2 *)&given->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return add_copy(place, &given->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return add_child(place, given->graph.graph);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return add_conditional(place, &given->conditional);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

#define ANY_NODE_PARAMETERS                                                                        \
    CUgraphNode *out, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,       \
        size_t count, CUgraphNodeParams *given

SIM_CALL(cuGraphAddNode, , 12020, (PLACE_PARAMETERS, CUgraphNodeParams *given),
         add_any(PLACE, given));
SIM_CALL(cuGraphAddNode, _v2, 12030, (ANY_NODE_PARAMETERS), add_any(PLACE, given));
SIM_CALL(cuGraphAddNode, _v3, 13040, (ANY_NODE_PARAMETERS), add_any(PLACE, given));
SIM_CALL(cuGraphConditionalHandleCreate, , 12030,
         (CUgraphConditionalHandle * out, CUgraph graph, CUcontext context, unsigned value,
          unsigned flags),
         SIM_PUT(out, value));
SIM_CALL(cuGraphAddDependencies, _v2, 12030,
         (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
          const CUgraphEdgeData *edges, size_t count),
         add_edges(graph, from, to, count));
#endif
