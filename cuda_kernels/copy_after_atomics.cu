// "Why is the same thrust::copy thousands of times slower after my kernel?"
//
// It is not: the second copy waits for the kernel. Synchronizing first moves the wait to another
// line and saves nothing. The size is the number of ints.
#include "reproducer.h"

#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>

#include <numeric>

constexpr int rounds = 10;
constexpr int swaps_per_thread = 4096;
constexpr int threads = 256;

// Each thread carries a token along a random walk and swaps it at every slot.
__global__ void swap_tokens(int *slots, int *tokens, int count)
{
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= count)
        return;
    unsigned walk = thread * 2654435761u;
    int token = tokens[thread];
    for (int swap = 0; swap < swaps_per_thread; swap++) {
        walk = walk * 1664525u + 1013904223u;
        token = atomicExch(&slots[__umulhi(walk, count)], token);
    }
    tokens[thread] = token;
}

static long long sum(const thrust::host_vector<int> &values)
{
    return std::accumulate(values.data(), values.data() + values.size(), 0LL);
}

int main(int argc, char **argv)
{
    auto [variant, count] =
        parse_arguments(argc, argv, {"as-asked", "synchronized"}, 1'000'000, 20'000'000);
    thrust::host_vector<int> before(count), after(count);
    std::iota(before.data(), before.data() + count, 1);
    long long expected_sum = 2 * sum(before);
    thrust::device_vector<int> slots = before;
    thrust::device_vector<int> tokens = before;
    int *raw_slots = thrust::raw_pointer_cast(slots.data());
    int *raw_tokens = thrust::raw_pointer_cast(tokens.data());

    std::vector<double> before_ms, kernel_ms, after_ms;
    for (int round = 0; round < rounds; round++) {
        Stopwatch watch;
        thrust::copy(slots.begin(), slots.end(), before.begin());
        before_ms.push_back(watch.lap_ms());

        swap_tokens<<<blocks_for(count, threads), threads>>>(raw_slots, raw_tokens, count);
        check(cudaGetLastError());
        if (variant == "synchronized")
            check(cudaDeviceSynchronize());
        kernel_ms.push_back(watch.lap_ms());

        thrust::copy(slots.begin(), slots.end(), after.begin());
        after_ms.push_back(watch.lap_ms());
    }

    thrust::host_vector<int> carried = tokens;
    require(sum(after) + sum(carried) == expected_sum, "the swaps lost a token");
    print_median("copy before", before_ms);
    print_median("kernel", kernel_ms);
    print_median("copy after", after_ms);
}
