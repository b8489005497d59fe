// "Why does copying my bodies back take a thousand times longer than copying them in?"
//
// The copy back waits for the kernel, which is slow because each block has one thread. The asker
// used .NET, so this program, like a language binding, opens the driver at run time and does not
// link the CUDA runtime. The size is the number of bodies.
#include "nbody_image.h"
#include "nbody_motion.h"
#include "reproducer.h"

#include <cuda.h>
#include <dlfcn.h>

#include <random>

constexpr int steps = 10;

static void *driver_symbol(const char *name)
{
    static void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    require(library != nullptr, "the NVIDIA driver, libcuda.so.1, was not found");
    void *symbol = dlsym(library, name);
    require(symbol != nullptr, "the NVIDIA driver is too old");
    return symbol;
}

// cuda.h renames some calls, as cuMemAlloc to cuMemAlloc_v2; the second macro sees the new name.
#define BIND(call) BIND_EXPORT(call)
#define BIND_EXPORT(call)                                                                          \
    decltype(&::call) call = reinterpret_cast<decltype(&::call)>(driver_symbol(#call))

struct Driver {
    BIND(cuInit);
    BIND(cuDeviceGet);
    BIND(cuDevicePrimaryCtxRetain);
    BIND(cuCtxSetCurrent);
    BIND(cuModuleLoadData);
    BIND(cuModuleGetFunction);
    BIND(cuMemAlloc);
    BIND(cuMemFree);
    BIND(cuMemcpyHtoD);
    BIND(cuMemcpyDtoH);
    BIND(cuLaunchKernel);
};

static void check(CUresult status)
{
    if (status != CUDA_SUCCESS)
        require(false, ("the driver returned error " + std::to_string(status)).c_str());
}

static CUfunction load_kernel(const Driver &cuda)
{
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    check(cuda.cuInit(0));
    check(cuda.cuDeviceGet(&device, 0));
    check(cuda.cuDevicePrimaryCtxRetain(&context, device));
    check(cuda.cuCtxSetCurrent(context));
    check(cuda.cuModuleLoadData(&module, nbody_image));
    check(cuda.cuModuleGetFunction(&kernel, module, "move_bodies"));
    return kernel;
}

static std::vector<Body> random_cloud(int count)
{
    std::minstd_rand random;
    std::uniform_real_distribution<float> place(-1, 1);
    std::vector<Body> bodies(count);
    for (Body &body : bodies)
        body = {place(random), place(random), place(random), 1.0f / count, 0, 0, 0};
    return bodies;
}

static void verify_step(const std::vector<Body> &before, const std::vector<Body> &after)
{
    int count = before.size();
    for (int body : {0, count / 2, count - 1}) {
        Body expected = moved(before[body], before.data(), count);
        float error = fabsf(after[body].vx - expected.vx) + fabsf(after[body].vy - expected.vy) +
                      fabsf(after[body].vz - expected.vz);
        require(error < 1e-3f, "a body's velocity differs from the host's");
    }
}

int main(int argc, char **argv)
{
    auto [variant, count] =
        parse_arguments(argc, argv, {"as-asked", "full-blocks"}, 10'000, 50'000);
    int threads = variant == "as-asked" ? 1 : 128;
    int blocks = variant == "as-asked" ? 1024 : blocks_for(count, threads);

    Driver cuda;
    CUfunction move_bodies = load_kernel(cuda);
    std::vector<Body> bodies = random_cloud(count), previous;
    size_t bytes = count * sizeof(Body);
    CUdeviceptr before, after;
    check(cuda.cuMemAlloc(&before, bytes));
    check(cuda.cuMemAlloc(&after, bytes));
    void *parameters[] = {&before, &after, &count};

    std::vector<double> in_ms, kernel_ms, out_ms;
    for (int step = 0; step < steps; step++) {
        previous = bodies;
        Stopwatch watch;
        check(cuda.cuMemcpyHtoD(before, bodies.data(), bytes));
        in_ms.push_back(watch.lap_ms());
        check(cuda.cuLaunchKernel(move_bodies, blocks, 1, 1, threads, 1, 1, 0, 0, parameters, 0));
        kernel_ms.push_back(watch.lap_ms());
        check(cuda.cuMemcpyDtoH(bodies.data(), after, bytes));
        out_ms.push_back(watch.lap_ms());
    }

    check(cuda.cuMemFree(before));
    check(cuda.cuMemFree(after));
    verify_step(previous, bodies);
    print_median("copy in", in_ms);
    print_median("kernel", kernel_ms);
    print_median("copy out", out_ms);
}
