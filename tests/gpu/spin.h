// Kernels of a known length, by the GPU's own clock.
#pragma once

__device__ inline long long gpu_now_ns()
{
    long long now_ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
    return now_ns;
}

__device__ inline void spin_for(long long ns)
{
    long long end_ns = gpu_now_ns() + ns;
    while (gpu_now_ns() < end_ns) {
    }
}
