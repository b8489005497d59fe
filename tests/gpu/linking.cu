// One runtime-API program, built in each of the ways that users link and optimize.
#include "reproducer.h"
#include "spin.h"

#include <cstring>

constexpr long long kernel_ns = 40'000'000;
constexpr int queries = 20;

__constant__ int answer;

__global__ void spin(long long ns, int *result)
{
    spin_for(ns);
    *result = answer;
}

__global__ void spin_in_graph(long long ns)
{
    spin_for(ns);
}

// Launches once, so that loading the kernel falls in none of the waits under test.
static int *warm_up()
{
    int *result;
    check(cudaMalloc(&result, sizeof(int)));
    spin<<<1, 1>>>(0, result);
    check(cudaDeviceSynchronize());
    return result;
}

static void wait_in_copies(int *result)
{
    int sent = 42, received = 0;
    spin<<<1, 2>>>(kernel_ns, result);
    check(cudaMemcpyToSymbol(answer, &sent, sizeof(sent)));
    spin<<<1, 3>>>(kernel_ns, result);
    check(cudaMemcpy(&received, result, sizeof(int), cudaMemcpyDeviceToHost));
    require(received == sent, "the kernel did not see the symbol's new value");
}

// With optimization, the last call of each of these two can become a jump.
__attribute__((noinline)) void launch_last(int *result)
{
    spin<<<1, 4>>>(kernel_ns, result);
}

__attribute__((noinline)) cudaError_t copy_last(int *to, const int *from)
{
    return cudaMemcpy(to, from, sizeof(int), cudaMemcpyDeviceToHost);
}

static void wait_in_last_calls(int *result)
{
    int received;
    launch_last(result);
    check(copy_last(&received, result));
}

static void wait_for_graph()
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    check(cudaStreamCreate(&stream));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int half = 0; half < 2; half++)
        spin_in_graph<<<1, 1, 0, stream>>>(kernel_ns / 2);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&runnable, graph, 0));
    check(cudaGraphLaunch(runnable, stream));
    check(cudaStreamSynchronize(stream));
}

static void query_device()
{
    cudaDeviceProp properties;
    size_t free_bytes, total_bytes;
    auto start = std::chrono::steady_clock::now();
    for (int query = 0; query < queries; query++)
        check(cudaGetDeviceProperties(&properties, 0));
    std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    std::printf("properties: %.3f us\n", took.count() / queries);
    for (int query = 0; query < queries; query++)
        check(cudaMemGetInfo(&free_bytes, &total_bytes));
    std::printf("compute capability: %d.%d\n", properties.major, properties.minor);
}

static void prefetch_managed()
{
    int can_prefetch;
    check(cudaDeviceGetAttribute(&can_prefetch, cudaDevAttrConcurrentManagedAccess, 0));
    std::printf("can prefetch: %d\n", can_prefetch);
    if (!can_prefetch)
        return;
    const size_t bytes = 8 << 20;
    char *managed;
    check(cudaMallocManaged(&managed, bytes));
    std::memset(managed, 1, bytes);
#if CUDART_VERSION >= 13000
    check(cudaMemPrefetchAsync(managed, bytes, {cudaMemLocationTypeDevice, 0}, 0));
#else
    check(cudaMemPrefetchAsync(managed, bytes, 0));
#endif
    check(cudaStreamSynchronize(0));
    check(cudaFree(managed));
}

static void wait_after_reset()
{
    check(cudaDeviceReset());
    int *result = warm_up();
    int fresh = -1;
    spin<<<1, 5>>>(kernel_ns, result);
    check(cudaMemcpy(&fresh, result, sizeof(int), cudaMemcpyDeviceToHost));
    require(fresh == 0, "the symbol outlived the reset");
}

int main()
{
    int *result = warm_up();
    wait_in_copies(result);
    wait_in_last_calls(result);
    wait_for_graph();
    query_device();
    prefetch_managed();
    wait_after_reset();
}
