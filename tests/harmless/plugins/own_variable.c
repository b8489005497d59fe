/* Keeps its pointers to the driver in variables that have the calls' own names, as cuew does. */
#include <dlfcn.h>

int plugin(void);

int (*cuInit)(unsigned);
int (*cuGetProcAddress_v2)(void);
int (*cuptiSubscribe)(void);

int plugin(void)
{
    if (cuInit || cuGetProcAddress_v2 || cuptiSubscribe)
        return 1;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    cuInit = dlsym(driver, "cuInit");
    cuGetProcAddress_v2 = dlsym(driver, "cuGetProcAddress_v2");
    cuptiSubscribe = dlsym(driver, "cuptiSubscribe");
    return 100 + cuInit(0);
}
