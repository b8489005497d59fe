/* Instantiating, updating and launching graphs. */
#include "../capture.h"
#include "../event.h"

#include <stdlib.h>

#define INSTANTIATE_COST_NS (20 * SIM_US)
#define LAUNCH_COST_NS (4 * SIM_US)

struct node_end {
    struct sim_moment moment;
    bool scheduled;
};

static void schedule_graph(CUgraph graph, struct sim_moment *tail);

static struct sim_moment *schedule_node(CUgraphNode node, struct sim_moment *start,
                                        struct node_end *ends)
{
    struct node_end *end = &ends[node->index];
    if (end->scheduled)
        return &end->moment;
    end->scheduled = true;
    sim_moment_set(&end->moment, start);
    for (size_t i = 0; i < node->after.count; i++)
        sim_moment_join(&end->moment, schedule_node(node->after.nodes[i], start, ends));
    if (node->child)
        schedule_graph(node->child, &end->moment);
    else if (node->chosen_body < node->body_count)
        schedule_graph(node->bodies[node->chosen_body], &end->moment);
    else if (!node->is_disabled)
        sim_moment_extend(&end->moment, &node->work);
    if (sim_is(node->event, SIM_EVENT)) {
        if (node->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
            sim_event_set_end(node->event, &end->moment);
        else
            sim_moment_join(&end->moment, sim_event_end(node->event));
    }
    return &end->moment;
}

static void schedule_graph(CUgraph graph, struct sim_moment *tail)
{
    struct node_end *ends = sim_zeroed(graph->all.count * sizeof *ends);
    for (size_t i = 0; i < graph->all.count; i++)
        schedule_node(graph->all.nodes[i], tail, ends);
    for (size_t i = 0; i < graph->all.count; i++) {
        sim_moment_join(tail, &ends[i].moment);
        sim_moment_clear(&ends[i].moment);
    }
    free(ends);
}

static CUresult launch(CUgraphExec exec, CUstream stream)
{
    if (!sim_is(exec, SIM_GRAPH_EXEC))
        return CUDA_ERROR_INVALID_VALUE;
    SIM_TRY(sim_stream_use(stream, &stream));
    SIM_TRY(sim_capture_forbid_on(stream));
    SIM_TRY(sim_stream_reserve(stream));
    sim_charge(LAUNCH_COST_NS);
    schedule_graph((CUgraph)exec, &stream->tail);
    sim_stream_commit(stream);
    return sim_settings.launch_blocking ? sim_stream_await(stream) : CUDA_SUCCESS;
}

static CUresult instantiate(CUgraphExec *out, CUgraph graph)
{
    if (!sim_is(graph, SIM_GRAPH))
        return CUDA_ERROR_INVALID_VALUE;
    sim_charge(INSTANTIATE_COST_NS);
    return SIM_PUT(out, (CUgraphExec)sim_graph_clone(graph, SIM_GRAPH_EXEC));
}

static CUresult instantiate_with(CUgraphExec *out, CUgraph graph,
                                 CUDA_GRAPH_INSTANTIATE_PARAMS *options)
{
    if (!options)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = instantiate(out, graph);
    options->hErrNode_out = NULL;
    options->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return result;
}

static bool have_same_shape(CUgraph a, CUgraph b)
{
    if (a->all.count != b->all.count)
        return false;
    for (size_t i = 0; i < a->all.count; i++)
        if (a->all.nodes[i]->type != b->all.nodes[i]->type ||
            a->all.nodes[i]->after.count != b->all.nodes[i]->after.count)
            return false;
    return true;
}

static CUresult update(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResult *outcome)
{
    if (!sim_is(exec, SIM_GRAPH_EXEC) || !sim_is(graph, SIM_GRAPH) || !outcome)
        return CUDA_ERROR_INVALID_VALUE;
    CUgraph target = (CUgraph)exec;
    if (!have_same_shape(target, graph)) {
        *outcome = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    }
    CUgraph spare = sim_graph_clone(graph, SIM_GRAPH);
    for (size_t i = 0; i < spare->all.count; i++)
        spare->all.nodes[i]->is_disabled = target->all.nodes[i]->is_disabled;
    struct sim_node_set outdated = target->all;
    target->all = spare->all;
    spare->all = outdated;
    sim_graph_free(spare);
    return SIM_PUT(outcome, CU_GRAPH_EXEC_UPDATE_SUCCESS);
}

/* The executable graph's copy of a node, or NULL. */
static CUgraphNode twin_of(CUgraphExec exec, CUgraphNode node)
{
    CUgraph graph = (CUgraph)exec;
    if (!sim_is(exec, SIM_GRAPH_EXEC) || !sim_is(node, SIM_NODE) || node->index >= graph->all.count)
        return NULL;
    return graph->all.nodes[node->index];
}

static CUresult set_kernel(CUgraphExec exec, CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 kernel)
{
    return sim_node_set_kernel(twin_of(exec, node), &kernel);
}

static CUresult set_child(CUgraphNode twin, CUgraph child)
{
    if (!twin || !twin->child || !sim_is(child, SIM_GRAPH) || !have_same_shape(twin->child, child))
        return CUDA_ERROR_INVALID_VALUE;
    sim_graph_free(twin->child);
    twin->child = sim_graph_clone(child, SIM_GRAPH);
    return CUDA_SUCCESS;
}

static CUresult set_event(CUgraphNode twin, CUevent event)
{
    if (!twin || !twin->event || !sim_is(event, SIM_EVENT))
        return CUDA_ERROR_INVALID_VALUE;
    twin->event = event;
    return CUDA_SUCCESS;
}

static CUresult set_enabled(CUgraphNode twin, bool is_enabled)
{
    if (!twin)
        return CUDA_ERROR_INVALID_VALUE;
    twin->is_disabled = !is_enabled;
    return CUDA_SUCCESS;
}

static CUresult destroy(CUgraphExec exec)
{
    if (!sim_is(exec, SIM_GRAPH_EXEC))
        return CUDA_ERROR_INVALID_VALUE;
    sim_graph_free((CUgraph)exec);
    return CUDA_SUCCESS;
}

SIM_CALL(cuGraphInstantiate, , 10000,
         (CUgraphExec * out, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_bytes),
         instantiate(out, graph));
SIM_CALL(cuGraphInstantiate, _v2, 11000,
         (CUgraphExec * out, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_bytes),
         instantiate(out, graph));
SIM_CALL(cuGraphInstantiateWithFlags, , 11040,
         (CUgraphExec * out, CUgraph graph, unsigned long long flags), instantiate(out, graph));
SIM_STREAM_CALL(cuGraphInstantiateWithParams, , 12000,
                (CUgraphExec * out, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *options),
                instantiate_with(out, graph, options));
SIM_CALL(cuGraphExecUpdate, , 10020,
         (CUgraphExec exec, CUgraph graph, CUgraphNode *culprit, CUgraphExecUpdateResult *outcome),
         update(exec, graph, outcome));
SIM_CALL(cuGraphExecUpdate, _v2, 12000,
         (CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *outcome),
         update(exec, graph, outcome ? &outcome->result : NULL));
SIM_CALL(cuGraphExecKernelNodeSetParams, , 10010,
         (CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *kernel),
         set_kernel(exec, node, sim_kernel_params_from_v1(kernel)));
SIM_CALL(cuGraphExecKernelNodeSetParams, _v2, 12000,
         (CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *kernel),
         kernel ? set_kernel(exec, node, *kernel) : CUDA_ERROR_INVALID_VALUE);
SIM_CALL(cuGraphExecMemcpyNodeSetParams, , 10020,
         (CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D *copy, CUcontext context),
         sim_node_set_copy(twin_of(exec, node), copy));
SIM_CALL(cuGraphExecChildGraphNodeSetParams, , 11010,
         (CUgraphExec exec, CUgraphNode node, CUgraph child),
         set_child(twin_of(exec, node), child));
SIM_CALL(cuGraphExecEventRecordNodeSetEvent, , 11010,
         (CUgraphExec exec, CUgraphNode node, CUevent event),
         set_event(twin_of(exec, node), event));
SIM_CALL(cuGraphNodeSetEnabled, , 11060, (CUgraphExec exec, CUgraphNode node, unsigned is_enabled),
         set_enabled(twin_of(exec, node), is_enabled));
SIM_CALL(cuGraphExecDestroy, , 10000, (CUgraphExec exec), destroy(exec));
SIM_STREAM_CALL(cuGraphLaunch, , 10000, (CUgraphExec exec, CUstream stream), launch(exec, stream));
SIM_STREAM_CALL(cuGraphUpload, , 11010, (CUgraphExec exec, CUstream stream),
                sim_is(exec, SIM_GRAPH_EXEC) ? sim_stream_enqueue_nothing(stream)
                                             : CUDA_ERROR_INVALID_VALUE);

#if CUDA_VERSION >= 12030
static CUresult set_any(CUgraphNode twin, const CUgraphNodeParams *given)
{
    if (!given)
        return CUDA_ERROR_INVALID_VALUE;
    switch (given->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return sim_node_set_kernel(twin, (const CUDA_KERNEL_NODE_PARAMS_v2 *)&given->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return sim_node_set_copy(twin, &given->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return set_child(twin, given->graph.graph);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

SIM_CALL(cuGraphExecNodeSetParams, , 12020,
         (CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *given),
         set_any(twin_of(exec, node), given));
#endif
