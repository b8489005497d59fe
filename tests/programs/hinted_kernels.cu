// Kernels that the hints about code should, or should just not, be given for. They are compiled but
// never run: the simulated driver takes each one's first argument for its duration.
#define KERNEL(name, Type) extern "C" __global__ void name(long long count, Type *data)

KERNEL(looped_atomics, int)
{
    for (long long i = threadIdx.x; i < count; i += blockDim.x)
        atomicAdd(&data[data[i] % 36], 1);
}

KERNEL(one_atomic_a_block, int)
{
    __shared__ int sum;
    sum = 0;
    __syncthreads();
    for (long long i = threadIdx.x; i < count; i += blockDim.x)
        atomicAdd(&sum, data[i]);
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(data, sum);
}

KERNEL(flushes_its_bins, int)
{
    __shared__ int bins[256];
    for (long long i = threadIdx.x; i < count; i += blockDim.x)
        atomicAdd(&bins[data[i] & 255], 1);
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < 256; bin += blockDim.x)
        atomicAdd(&data[bin], bins[bin]);
}

KERNEL(first_thread_counts, int)
{
    data[threadIdx.x + 1] = 0;
    if (threadIdx.x == 0)
        atomicAdd(data, 1);
}

KERNEL(double_constant, float)
{
    data[threadIdx.x] = data[threadIdx.x] * 0.3 + 0.1;
}

KERNEL(float_sine, float)
{
    data[threadIdx.x] = sinf(data[threadIdx.x]);
}

KERNEL(drops_its_sum, float)
{
    float sum = 0;
    for (long long i = 0; i < count; i++)
        sum += data[i];
}

KERNEL(spins, float)
{
    for (long long start = clock64(); clock64() - start < count;)
        continue;
}
