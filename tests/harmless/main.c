#include "trials.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIST_TRIAL(name) {#name, trial_##name},
static const struct {
    const char *name;
    void (*run)(void);
} trials[] = {TRIALS(LIST_TRIAL)};

long trial_size;

CUresult launch(CUfunction kernel, CUstream stream, uint64_t ns)
{
    CUdeviceptr no_stamps = 0;
    void *parameters[] = {&ns, &no_stamps};
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
}

CUcontext new_context(unsigned flags)
{
    CUcontext context;
#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&context, NULL, flags, 0));
#else
    CHECK(cuCtxCreate(&context, flags, 0));
#endif
    return context;
}

CUfunction load_kernel(CUmodule *module, const char *name)
{
    CUfunction kernel;
    CHECK(cuModuleLoadData(module, "any image"));
    CHECK(cuModuleGetFunction(&kernel, *module, name));
    return kernel;
}

int main(int argc, char **argv)
{
    trial_size = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof trials / sizeof *trials; i++) {
        if (strcmp(argv[1], trials[i].name) == 0) {
            trials[i].run();
            return 0;
        }
    }
    fputs("usage: trial NAME [SIZE]\n", stderr);
    return 2;
}
