/* Defines a driver call itself, and loads the driver on its first use, as XLA does. */
#include <cuda.h>
#include <dlfcn.h>

int plugin(void);

CUresult cuInit(unsigned flags)
{
    __typeof__(&cuInit) real = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    return real(flags);
}

int plugin(void)
{
    return 100 + (int)cuInit(0);
}
