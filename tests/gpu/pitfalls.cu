// Small programs whose true answer is known, for test_pitfalls.py. The argument names one.
#include "reproducer.h"
#include "spin.h"

#include <cuda.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <thread>

constexpr long long ms = 1'000'000;

__global__ void busy(long long ns)
{
    spin_for(ns);
}

__global__ void wait_for_flag(volatile int *flag)
{
    for (long long end_ns = gpu_now_ns() + 300 * ms; !*flag && gpu_now_ns() < end_ns;) {
    }
}

__global__ void raise_flag(volatile int *flag)
{
    *flag = 1;
}

__global__ void increment(int *values)
{
    values[blockIdx.x * blockDim.x + threadIdx.x]++;
}

__global__ void count_by_block(const int *values, int count, int *bins)
{
    __shared__ int mine[1024];
    for (int bin = threadIdx.x; bin < 1024; bin += blockDim.x)
        mine[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        atomicAdd(&mine[values[i] & 1023], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 1024; bin += blockDim.x)
        atomicAdd(&bins[bin], mine[bin]);
}

__global__ void spin_and_die(int *nowhere)
{
    spin_for(20 * ms);
    *nowhere = 1;
}

static int *device_ints(size_t count)
{
    int *values = nullptr;
    check(cudaMalloc(&values, count * sizeof *values));
    check(cudaMemset(values, 0, count * sizeof *values));
    check(cudaDeviceSynchronize());
    return values;
}

static cudaStream_t new_stream()
{
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

template <typename Kernel> static void load(Kernel *kernel)
{
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, kernel));
}

static void late_load()
{
    int *flag = device_ints(1);
    cudaStream_t first = new_stream();
    cudaStream_t second = new_stream();
    wait_for_flag<<<1, 1, 0, first>>>(flag);
    raise_flag<<<1, 1, 0, second>>>(flag); // site: late-load
    check(cudaGetLastError());
}

static void early_load()
{
    load(raise_flag);
    late_load();
}

static void many_streams()
{
    load(busy);
    std::vector<cudaStream_t> streams(32);
    std::generate(streams.begin(), streams.end(), new_stream);
    for (cudaStream_t stream : streams)
        for (int i = 0; i < 3; i++)
            busy<<<1, 1, 0, stream>>>(10 * ms);
}

static void there_and_back(bool changes_it)
{
    std::vector<int> host(1 << 22);
    size_t bytes = host.size() * sizeof(int);
    int *device = device_ints(host.size());
    for (int step = 0; step < 20; step++) {
        check(cudaMemcpy(device, host.data(), bytes, cudaMemcpyDefault));
        increment<<<host.size() / 256, 256>>>(device);
        check(cudaMemcpy(host.data(), device, bytes, cudaMemcpyDefault)); // site: round-trip
        for (size_t i = 0; changes_it && i < host.size(); i++)
            host[i] ^= step;
    }
}

static void mapped_file()
{
    constexpr size_t piece_bytes = 8 << 20;
    constexpr size_t bytes = 16 * piece_bytes;
    char path[] = "pitfalls-XXXXXX";
    int file = mkstemp(path);
    require(file >= 0 && unlink(path) == 0, "no scratch file");
    std::vector<char> ones(bytes, 1);
    require(write(file, ones.data(), bytes) == ssize_t{bytes} && fsync(file) == 0, "a short write");
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    auto *mapped = static_cast<char *>(mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file, 0));
    require(mapped != MAP_FAILED, "mmap failed");
    int *device = device_ints(piece_bytes / sizeof(int));
    for (size_t at = 0; at < bytes; at += piece_bytes)
        check(cudaMemcpy(device, mapped + at, piece_bytes, cudaMemcpyDefault)); // site: file
}

static void timed_by_events()
{
    cudaEvent_t start = nullptr;
    cudaEvent_t stop = nullptr;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    for (int step = 0; step < 20; step++) {
        usleep(3000);
        check(cudaEventRecord(start));
        busy<<<1, 1>>>(5 * ms);
        check(cudaEventRecord(stop));
        check(cudaEventSynchronize(stop));
        float took_ms = 0;
        check(cudaEventElapsedTime(&took_ms, start, stop));
    }
}

static void graph_with_download()
{
    int *device = device_ints(1);
    int result = 0;
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    busy<<<1, 1, 0, stream>>>(ms);
    check(cudaMemcpyAsync(&result, device, sizeof result, cudaMemcpyDefault, stream));
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&ready, graph, 0));
    for (int step = 0; step < 150; step++) {
        check(cudaGraphLaunch(ready, stream)); // site: graph-download
        check(cudaStreamSynchronize(stream));
    }
}

static void two_threads(bool pinned)
{
    int *device = device_ints(1 << 17);
    int on_stack = 0;
    int *result = &on_stack;
    if (pinned)
        check(cudaMallocHost(&result, sizeof *result));
    load(busy);
    std::atomic<bool> done{false};
    std::thread mover([&] {
        cudaStream_t own = new_stream();
        std::vector<int> block(1 << 16);
        size_t bytes = block.size() * sizeof(int);
        while (!done) {
            check(cudaMemcpyAsync(device + 1, block.data(), bytes, cudaMemcpyDefault, own));
            check(cudaStreamSynchronize(own));
            check(cudaMemcpyAsync(block.data(), device + 1, bytes, cudaMemcpyDefault, own));
            check(cudaStreamSynchronize(own));
        }
    });
    cudaStream_t stream = new_stream();
    for (int step = 0; step < 40; step++) {
        busy<<<1, 1, 0, stream>>>(20 * ms);
        check(cudaMemcpyAsync(result, device, 4, cudaMemcpyDefault, stream)); // site: holder
        check(cudaStreamSynchronize(stream));
    }
    done = true;
    mover.join();
}

static void remapped()
{
    check(cudaFree(nullptr));
    CUmemAllocationProp where = {};
    where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    where.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemAccessDesc access = {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    constexpr size_t bytes = 32 << 20;
    CUdeviceptr address = 0;
    require(!cuMemAddressReserve(&address, bytes, 0, 0, 0), "no addresses");
    for (int step = 0; step < 40; step++) {
        CUmemGenericAllocationHandle memory = 0;
        require(!cuMemCreate(&memory, bytes, &where, 0), "no memory");  // site: create
        require(!cuMemMap(address, bytes, 0, memory, 0), "no mapping"); // site: map
        require(!cuMemSetAccess(address, bytes, &access, 1), "no access");
        require(!cuMemUnmap(address, bytes) && !cuMemRelease(memory), "not freed");
    }
}

static void combined_atomics()
{
    constexpr int count = 1 << 27;
    int *values = device_ints(count);
    int *bins = device_ints(1024);
    for (int round = 0; round < 10; round++)
        count_by_block<<<1024, 256>>>(values, count, bins);
}

static void dying_kernel()
{
    spin_and_die<<<1, 1>>>(nullptr);
    std::exit(cudaDeviceSynchronize() == cudaSuccess);
}

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> cases = {
        {"late-load", late_load},
        {"early-load", early_load},
        {"many-streams", many_streams},
        {"round-trip", [] { there_and_back(false); }},
        {"changed-on-host", [] { there_and_back(true); }},
        {"mapped-file", mapped_file},
        {"timed-by-events", timed_by_events},
        {"graph-download", graph_with_download},
        {"pageable-holder", [] { two_threads(false); }},
        {"pinned-holder", [] { two_threads(true); }},
        {"remapped", remapped},
        {"combined-atomics", combined_atomics},
        {"dying-kernel", dying_kernel},
    };
    require(argc == 2 && cases.count(argv[1]), "usage: pitfalls CASE");
    cases.at(argv[1])();
    check(cudaDeviceSynchronize());
}
