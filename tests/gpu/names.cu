// Graphs that change, and host functions: work whose name the driver's call does not give.
#include "reproducer.h"
#include "spin.h"

#include <unistd.h>

constexpr long long spin_ns = 20'000'000;

__global__ void reset(int *left)
{
    *left = 3;
}

__global__ void iterate(int *left, cudaGraphConditionalHandle go_on)
{
    spin_for(spin_ns);
    cudaGraphSetConditional(go_on, --*left > 0);
}

template <int number> __global__ void step()
{
    spin_for(spin_ns);
}

static cudaGraphNode_t add_kernel(cudaGraph_t graph, void *kernel, void **arguments = nullptr)
{
    cudaGraphNode_t node;
    cudaKernelNodeParams launch = {kernel, 1, 1, 0, arguments};
    check(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
    return node;
}

static cudaGraph_t new_graph()
{
    cudaGraph_t graph;
    check(cudaGraphCreate(&graph, 0));
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t ready;
    check(cudaGraphInstantiate(&ready, graph));
    return ready;
}

static void conditional_body(cudaStream_t stream)
{
    int *left;
    check(cudaMalloc(&left, sizeof *left));
    cudaGraph_t graph = new_graph();
    cudaGraphNodeParams repeat = {cudaGraphNodeTypeConditional};
    repeat.conditional.type = cudaGraphCondTypeWhile;
    repeat.conditional.size = 1;
    cudaGraphConditionalHandle &go_on = repeat.conditional.handle;
    check(cudaGraphConditionalHandleCreate(&go_on, graph, 1, cudaGraphCondAssignDefault));
    void *arguments[] = {&left, &go_on};
    cudaGraphNode_t first = add_kernel(graph, (void *)reset, arguments), loop;
#if CUDART_VERSION >= 13000
    check(cudaGraphAddNode(&loop, graph, &first, nullptr, 1, &repeat));
#else
    check(cudaGraphAddNode(&loop, graph, &first, 1, &repeat));
#endif
    add_kernel(repeat.conditional.phGraph_out[0], (void *)iterate, arguments);
    check(cudaGraphLaunch(instantiate(graph), stream));
    check(cudaStreamSynchronize(stream)); // conditional
}

static void updated_nodes(cudaStream_t stream)
{
    cudaGraph_t graph = new_graph(), other = new_graph();
    cudaGraphNode_t node = add_kernel(graph, (void *)step<0>);
    add_kernel(other, (void *)step<2>);
    cudaGraphExec_t ready = instantiate(graph);

    cudaKernelNodeParams launch = {(void *)step<1>, 1, 1};
    check(cudaGraphExecKernelNodeSetParams(ready, node, &launch));
    check(cudaGraphLaunch(ready, stream));
    check(cudaStreamSynchronize(stream)); // kernel node

    cudaGraphExecUpdateResultInfo outcome;
    check(cudaGraphExecUpdate(ready, other, &outcome));
    check(cudaGraphLaunch(ready, stream));
    check(cudaStreamSynchronize(stream)); // whole graph

    cudaGraphNodeParams any = {cudaGraphNodeTypeKernel};
    any.kernel.func = (void *)step<3>;
    any.kernel.gridDim = any.kernel.blockDim = dim3(1);
    check(cudaGraphExecNodeSetParams(ready, node, &any));
    check(cudaGraphLaunch(ready, stream));
    check(cudaStreamSynchronize(stream)); // any node
}

// The test tells these three launches by their order, as the last ones.
static void copy_nodes(cudaStream_t stream)
{
    static int pageable;
    int *device, *pinned;
    check(cudaMalloc(&device, sizeof *device));
    check(cudaMallocHost(&pinned, sizeof *pinned));
    int *ends[][2] = {{&pageable, device}, {device, &pageable}, {pinned, device}};
    for (auto &end : ends) {
        cudaGraph_t graph;
        cudaMemcpyKind kind = end[0] == device ? cudaMemcpyDefault : cudaMemcpyDeviceToHost;
        check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        check(cudaMemcpyAsync(end[0], end[1], sizeof(int), kind, stream));
        check(cudaStreamEndCapture(stream, &graph));
        check(cudaGraphLaunch(instantiate(graph), stream));
        check(cudaStreamSynchronize(stream));
    }
}

static void CUDART_CB send_message(cudaStream_t, cudaError_t, void *)
{
    usleep(spin_ns / 1000);
}

static void CUDART_CB write_log(void *)
{
    usleep(spin_ns / 1000);
}

static void host_functions(cudaStream_t stream)
{
    check(cudaStreamAddCallback(stream, send_message, nullptr, 0));
    check(cudaStreamSynchronize(stream)); // callback
    check(cudaLaunchHostFunc(stream, write_log, nullptr));
    check(cudaStreamSynchronize(stream)); // host function
}

int main()
{
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    conditional_body(stream);
    updated_nodes(stream);
    copy_nodes(stream);
    host_functions(stream);
}
