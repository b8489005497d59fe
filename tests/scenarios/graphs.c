/* Graphs of known kernels. */
#include "scenarios.h"
#include "truth.h"

static void run_graph(struct stage *stage, CUgraph graph, struct work **path, size_t length)
{
    CUgraphExec exec;
    CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    CHECK(cuGraphDestroy(graph));
    CHECK(cuGraphUpload(exec, stage->stream));
    CHECK(cuCtxSynchronize());

    struct work *innocent = LAUNCH("innocent", stage->aside, 220 * MS);
    struct site launch = CALLED_AT(cuGraphLaunch(exec, stage->stream));
    struct stall *wait = STALL(cuStreamSynchronize, stage->stream);
    for (size_t i = 0; i < length; i++) {
        path[i]->site = launch;
        path[i]->in_graph = true;
        blame(wait, path[i], NULL);
    }
    spare(wait, innocent);
    CHECK(cuGraphExecDestroy(exec));
}

void scenario_captured_graph(void)
{
    struct stage *stage = open_stage();
    CUstream branch = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent forked = new_event(), joined = new_event();
    /* Gives the watcher a mark to poll during the capture, which that must not invalidate. */
    LAUNCH("innocent", stage->aside, 60 * MS);

    CHECK(cuStreamBeginCapture(stage->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    struct work *first = LAUNCH("first", stage->stream, 50 * MS);
    CHECK(cuEventRecord(forked, stage->stream));
    CHECK(cuStreamWaitEvent(branch, forked, 0));
    struct work *second = LAUNCH("second", branch, 90 * MS);
    CHECK(cuEventRecord(joined, branch));
    sleep_ns(50 * MS);
    CHECK(cuStreamWaitEvent(stage->stream, joined, 0));
    struct work *third = LAUNCH("third", stage->stream, 60 * MS);
    CUgraph graph;
    CHECK(cuStreamEndCapture(stage->stream, &graph));

    size_t nodes;
    CHECK(cuGraphGetNodes(graph, NULL, &nodes));
    require(nodes == 3, "the graph has the program's three nodes and no others");
    run_graph(stage, graph, (struct work *[]){first, second, third}, 3);
}

static CUgraphNode add_kernel(CUgraph graph, CUgraphNode after, struct work *kernel)
{
    CUDA_KERNEL_NODE_PARAMS launch = {.func = kernel->function,
                                      .gridDimX = 1,
                                      .gridDimY = 1,
                                      .gridDimZ = 1,
                                      .blockDimX = 1,
                                      .blockDimY = 1,
                                      .blockDimZ = 1,
                                      .kernelParams = kernel->parameters};
    CUgraphNode node;
    CHECK(cuGraphAddKernelNode(&node, graph, after ? &after : NULL, after ? 1 : 0, &launch));
    return node;
}

void scenario_built_graph(void)
{
    struct stage *stage = open_stage();
    struct work *path[] = {new_kernel("first", 90 * MS), new_kernel("second", 40 * MS),
                           new_kernel("third", 70 * MS)};
    CUgraph graph, child;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphCreate(&child, 0));
    add_kernel(child, NULL, path[1]);
    CUgraphNode head = add_kernel(graph, NULL, path[0]), middle;
    CHECK(cuGraphAddChildGraphNode(&middle, graph, &head, 1, child));
    CHECK(cuGraphDestroy(child));
    add_kernel(graph, middle, path[2]);
    run_graph(stage, graph, path, 3);
}
