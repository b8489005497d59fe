/* Launches each kind of kernel that nvcc writes different stubs for. */
constexpr long RUN_NS = 20'000'000;

__global__ void plain(long)
{
}
template <class T> __global__ void generic(T)
{
}
static __global__ void file_local(long)
{
}
extern "C" __global__ void unmangled(long)
{
}

namespace
{
__global__ void anonymous(long)
{
}
} // namespace

namespace kernels
{
__global__ void scale(long)
{
}
} // namespace kernels

__attribute__((noinline)) void scale()
{
    kernels::scale<<<1, 1>>>(RUN_NS); // launch scale
}

int main()
{
    int *device = nullptr;
    int value = 0;
    cudaMalloc(&device, sizeof value);
    plain<<<1, 1>>>(RUN_NS);      // launch plain
    generic<<<1, 1>>>(RUN_NS);    // launch generic
    file_local<<<1, 1>>>(RUN_NS); // launch file_local
    unmangled<<<1, 1>>>(RUN_NS);  // launch unmangled
    anonymous<<<1, 1>>>(RUN_NS);  // launch anonymous
    scale();
    cudaLaunchConfig_t launch = {dim3(1), dim3(1)};
    cudaLaunchKernelEx(&launch, generic<unsigned long>, 1);           // extended launch
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost); // copy back
    return 0;
}
