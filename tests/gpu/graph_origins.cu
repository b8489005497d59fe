// Graphs whose nodes are all one kernel, so only their lines tell them apart. A line's comment has
// the milliseconds for which its nodes run in all.
#include "spin.h"

#include <cstdio>

__global__ void wait_for(long long ms)
{
    spin_for(ms * 1000000);
}

static cudaStream_t stream, side;

#define BEGIN() cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)
#define ADD(graph, after, length)                                                                  \
    do {                                                                                           \
        long long ms = length;                                                                     \
        void *arguments[] = {&ms};                                                                 \
        cudaKernelNodeParams launch = {(void *)wait_for, 1, 1, 0, arguments};                      \
        cudaGraphNode_t earlier = after;                                                           \
        cudaGraphAddKernelNode(&node, graph, &earlier, earlier ? 1 : 0, &launch);                  \
    } while (0)

static cudaGraph_t end_capture()
{
    cudaGraph_t graph = nullptr;
    cudaStreamEndCapture(stream, &graph);
    return graph;
}

static cudaGraphExec_t run(cudaGraph_t graph)
{
    cudaGraphExec_t exec = nullptr;
    cudaGraphInstantiate(&exec, graph, 0);
    cudaGraphDestroy(graph);
    cudaGraphLaunch(exec, stream);
    cudaStreamSynchronize(stream);
    return exec;
}

static void branches()
{
    cudaEvent_t event;
    cudaEventCreate(&event);
    BEGIN();
    for (int i = 0; i < 2; i++)
        wait_for<<<1, 1, 0, stream>>>(10); // 20 ms
    cudaEventRecord(event, stream);
    cudaStreamWaitEvent(side, event);
    wait_for<<<1, 1, 0, side>>>(80);   // 80 ms
    wait_for<<<1, 1, 0, stream>>>(40); // 40 ms
    cudaEventRecord(event, side);
    cudaStreamWaitEvent(stream, event);
    run(end_capture());
}

static void copies()
{
    cudaGraph_t child, parent, clone;
    cudaGraphNode_t node, holder;
    cudaGraphCreate(&child, 0);
    cudaGraphCreate(&parent, 0);
    ADD(child, nullptr, 10);
    cudaGraphDestroyNode(node);
    ADD(child, nullptr, 20);  // 20 ms
    ADD(child, node, 80);     // 80 ms
    ADD(parent, nullptr, 40); // 40 ms
    cudaGraphAddChildGraphNode(&holder, parent, &node, 1, child);
    cudaGraphDestroy(child);
    ADD(parent, holder, 160); // 160 ms
    cudaGraphClone(&clone, parent);
    cudaGraphDestroy(parent);
    run(clone);
}

static cudaGraph_t around(cudaGraph_t child)
{
    cudaGraph_t parent;
    cudaGraphNode_t holder;
    cudaGraphCreate(&parent, 0);
    cudaGraphAddChildGraphNode(&holder, parent, nullptr, 0, child);
    return parent;
}

// The first child's child is listed before the second child, and is deeper.
static void cousins()
{
    cudaGraph_t deep, shallow;
    cudaGraphNode_t node;
    cudaGraphCreate(&deep, 0);
    cudaGraphCreate(&shallow, 0);
    ADD(deep, nullptr, 20);    // 20 ms
    ADD(shallow, nullptr, 80); // 80 ms
    cudaGraph_t top = around(around(deep));
    cudaGraphAddChildGraphNode(&node, top, nullptr, 0, shallow);
    run(top);
}

static void update()
{
    BEGIN();
    wait_for<<<1, 1, 0, stream>>>(20); // 20 ms
    wait_for<<<1, 1, 0, stream>>>(80); // 80 ms
    cudaGraphExec_t exec = run(end_capture());
    BEGIN();
    wait_for<<<1, 1, 0, stream>>>(160); // 160 ms
    wait_for<<<1, 1, 0, stream>>>(40);  // 40 ms
    cudaGraphExecUpdateResultInfo outcome;
    cudaGraphExecUpdate(exec, end_capture(), &outcome);
    cudaGraphLaunch(exec, side);
    cudaStreamSynchronize(side);
}

int main()
{
    cudaStreamCreate(&stream);
    cudaStreamCreate(&side);
    branches();
    copies();
    cousins();
    update();
    cudaError_t error = cudaGetLastError();
    std::puts(cudaGetErrorName(error));
    return error != cudaSuccess;
}
