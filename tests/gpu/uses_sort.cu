// Sorts with Thrust, which launches several kernels and waits for them itself.
#include "reproducer.h"

#include <thrust/device_ptr.h>
#include <thrust/sort.h>

constexpr unsigned key_count = 1 << 27;
constexpr int rounds = 5;
constexpr int threads = 256;

// An odd factor modulo a power of two gives each key once.
__global__ void shuffle_keys(unsigned *keys)
{
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    keys[index] = index * 2654435761u % key_count;
}

int main()
{
    unsigned *raw_keys;
    check(cudaMalloc(&raw_keys, key_count * sizeof(unsigned)));
    thrust::device_ptr<unsigned> keys(raw_keys);
    for (int round = 0; round < rounds; round++) {
        shuffle_keys<<<key_count / threads, threads>>>(raw_keys);
        thrust::sort(keys, keys + key_count);
        require(keys[key_count / 3] == key_count / 3, "the keys are out of order");
    }
}
