/* Is linked against the driver, and calls it three times: from a constructor, through a table, and
 * plainly. */
#include <cuda.h>
#include <dlfcn.h>

int plugin(void);

static __typeof__(&cuInit) const table[] = {cuInit};
static __typeof__(&cuInit) const *volatile entry = table;
static int failures = 1;

__attribute__((constructor)) static void start(void)
{
    failures = cuInit(0) != CUDA_SUCCESS;
}

int plugin(void)
{
    failures += *entry != dlsym(RTLD_DEFAULT, "cuInit");
    return 100 + failures + (int)(*entry)(0) + (int)cuInit(0);
}
