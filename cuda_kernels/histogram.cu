// "Why does one write to global memory make my functor forty times slower?"
//
// The write is cheap. Without it nothing uses the result, and the compiler removes the work.
//
//   write, no-write              thrust::for_each with a functor that keeps or drops its result
//   one-thread, atomic, shared   three ways to count the values into bins, each on one block
//
// The size is the number of values.
#include "reproducer.h"

#include <thrust/device_vector.h>
#include <thrust/for_each.h>
#include <thrust/host_vector.h>

constexpr int rounds = 5;
constexpr int bin_count = 36;
constexpr int threads = 1024;
constexpr int scrambles = 100'000;

__host__ __device__ unsigned scramble(unsigned value, int times)
{
    for (int time = 0; time < times; time++) {
        value ^= value << 13;
        value ^= value >> 17;
        value ^= value << 5;
    }
    return value;
}

struct scramble_and_store {
    __device__ void operator()(unsigned &value) const
    {
        value = scramble(value, scrambles);
    }
};

struct scramble_and_drop {
    __device__ void operator()(unsigned &value) const
    {
        scramble(value, scrambles);
    }
};

__global__ void count_with_one_thread(const unsigned *values, int count, unsigned *bins)
{
    for (int i = 0; i < count; i++)
        bins[values[i] % bin_count]++;
}

__global__ void count_with_atomics(const unsigned *values, int count, unsigned *bins)
{
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        atomicAdd(&bins[values[i] % bin_count], 1);
}

__global__ void count_in_shared_memory(const unsigned *values, int count, unsigned *bins)
{
    __shared__ unsigned block_bins[bin_count];
    if (threadIdx.x < bin_count)
        block_bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        atomicAdd(&block_bins[values[i] % bin_count], 1);
    __syncthreads();
    if (threadIdx.x < bin_count)
        bins[threadIdx.x] = block_bins[threadIdx.x];
}

static void run_functor(bool writes, const thrust::host_vector<unsigned> &input)
{
    thrust::device_vector<unsigned> values = input;
    std::vector<double> laps_ms;
    for (int round = 0; round < rounds; round++) {
        Stopwatch watch;
        if (writes)
            thrust::for_each(values.begin(), values.end(), scramble_and_store());
        else
            thrust::for_each(values.begin(), values.end(), scramble_and_drop());
        laps_ms.push_back(watch.lap_ms());
    }

    unsigned last = values.back();
    require(last == scramble(input.back(), writes ? rounds * scrambles : 0), "a value is wrong");
    print_median("for_each", laps_ms);
}

static void run_histogram(const std::string &variant, const thrust::host_vector<unsigned> &input)
{
    int count = input.size();
    thrust::device_vector<unsigned> device_input = input;
    const unsigned *values = thrust::raw_pointer_cast(device_input.data());
    std::vector<unsigned> counted(bin_count), expected(bin_count);
    size_t bytes = bin_count * sizeof(unsigned);
    unsigned *bins;
    check(cudaMalloc(&bins, bytes));

    std::vector<double> kernel_ms, copy_ms;
    for (int round = 0; round < rounds; round++) {
        check(cudaMemset(bins, 0, bytes));
        Stopwatch watch;
        if (variant == "one-thread")
            count_with_one_thread<<<1, 1>>>(values, count, bins);
        else if (variant == "atomic")
            count_with_atomics<<<1, threads>>>(values, count, bins);
        else
            count_in_shared_memory<<<1, threads>>>(values, count, bins);
        check(cudaGetLastError());
        kernel_ms.push_back(watch.lap_ms());
        check(cudaMemcpy(counted.data(), bins, bytes, cudaMemcpyDeviceToHost));
        copy_ms.push_back(watch.lap_ms());
    }

    check(cudaFree(bins));
    for (int i = 0; i < count; i++)
        expected[input.data()[i] % bin_count]++;
    require(counted == expected, "the histogram differs from the host's");
    print_median("kernel", kernel_ms);
    print_median("copy out", copy_ms);
}

int main(int argc, char **argv)
{
    std::vector<std::string> variants = {"write", "no-write", "one-thread", "atomic", "shared"};
    auto [variant, count] = parse_arguments(argc, argv, variants, 1'000'000, 20'000'000);
    thrust::host_vector<unsigned> input(count);
    for (int i = 0; i < count; i++)
        input.data()[i] = scramble((i + 1) * 2654435761u, 2);

    if (variant == "write" || variant == "no-write")
        run_functor(variant == "write", input);
    else
        run_histogram(variant, input);
}
