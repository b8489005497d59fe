/* Calls the driver without being linked against it, so it binds to whatever is there by then. */
#include <cuda.h>
#include <dlfcn.h>

int plugin(void);

int plugin(void)
{
    dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL);
    return 100 + (int)cuInit(0);
}
