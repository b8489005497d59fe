// Kernels of many lengths in the ways that programs launch them, each way in an NVTX range.
#include "spin.h"

#include <chrono>
#include <nvtx3/nvToolsExt.h>

template <int microseconds> __global__ void spin(long long ns = microseconds * 1000LL)
{
    spin_for(ns);
}

static void compute_for(int microseconds)
{
    auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
    while (std::chrono::steady_clock::now() < end) {
    }
}

static void launch_mix(cudaStream_t stream = nullptr)
{
    spin<1000><<<1, 32, 0, stream>>>();
    for (int i = 0; i < 5; i++) {
        spin<200><<<1, 32, 0, stream>>>();
        spin<20><<<1, 32, 0, stream>>>();
        spin<70><<<1, 32, 0, stream>>>();
        spin<5><<<1, 32, 0, stream>>>();
    }
}

template <typename Step> static void repeat(const char *name, int steps, Step step)
{
    step(0);
    cudaDeviceSynchronize();
    nvtxRangePushA(name);
    for (int i = 0; i < steps; i++)
        step(i);
    cudaDeviceSynchronize();
    nvtxRangePop();
}

int main()
{
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);

    repeat("waited", 200, [](int) {
        launch_mix();
        cudaDeviceSynchronize();
    });
    repeat("queued", 200, [](int) { launch_mix(); });
    repeat("unwaited", 40, [](int) {
        launch_mix();
        compute_for(4000);
    });
    repeat("one by one", 200, [](int) {
        spin<200><<<1, 32>>>();
        cudaDeviceSynchronize();
        spin<20><<<1, 32>>>();
        cudaDeviceSynchronize();
    });
    repeat("varying", 60, [](int i) {
        spin<0><<<1, 32>>>(100000 + i * 7919 % 23 * 50000);
        spin<200><<<1, 32>>>();
        compute_for(i % 3 * 1000);
    });
    repeat("long", 5, [](int) {
        spin<20000><<<1, 32>>>();
        spin<1000><<<1, 32>>>();
        compute_for(30000);
    });
    repeat("side by side", 200, [&](int) {
        launch_mix(streams[0]);
        launch_mix(streams[1]);
        cudaDeviceSynchronize();
    });
    // Each fills the GPU, so one has to wait for the other.
    repeat("crowded", 10, [&](int) {
        spin<70><<<8192, 1024, 0, streams[0]>>>();
        spin<20><<<8192, 1024, 0, streams[1]>>>();
        cudaDeviceSynchronize();
    });
    return cudaGetLastError() != cudaSuccess;
}
