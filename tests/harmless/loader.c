/* Trials of the ways to find a call. This program is not linked against the driver. */
#define __CUDA_API_VERSION_INTERNAL
#include <cudaTypedefs.h>

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define KERNEL_NS 150000000

static char *const *arguments;
static void *driver;

static _Noreturn void fail(int line, const char *condition)
{
    fprintf(stderr, "loader.c:%d: not true: %s\n", line, condition);
    exit(1);
}

static void *open_library(const char *name, int flags)
{
    void *library = dlopen(name, RTLD_NOW | flags);
    if (!library)
        fail(__LINE__, dlerror());
    return library;
}

static void *by_handle(const char *name, int version, int flags)
{
    return dlsym(driver, name);
}

static void *by_default_scope(const char *name, int version, int flags)
{
    return dlsym(RTLD_DEFAULT, name);
}

static void *by_resolver(const char *name, int version, int flags)
{
    void *function = NULL;
    ((PFN_cuGetProcAddress_v11030)dlsym(driver, "cuGetProcAddress"))(name, &function, version,
                                                                     flags);
    return function;
}

/* As the runtime does: an empty name first, and then the resolver by way of itself. */
static void *by_resolved_resolver(const char *name, int version, int flags)
{
    void *function = NULL, *five = NULL, *four = NULL;
    PFN_cuGetProcAddress_v12000 first = dlsym(driver, "cuGetProcAddress_v2");
    REQUIRE(first("", &function, 0, 0, NULL) == CUDA_SUCCESS && !function);
    first("cuGetProcAddress", &four, 11030, 0, NULL);
    ((PFN_cuGetProcAddress_v11030)four)("cuGetProcAddress", &five, 12000, 0);
    ((PFN_cuGetProcAddress_v12000)five)(name, &function, version, flags, NULL);
    return function;
}

typedef void *finder(const char *name, int version, int flags);

static void launch_and_wait(finder *find, int flags, const char *kernel_name)
{
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    REQUIRE(!((PFN_cuInit_v2000)find("cuInit", 2000, 0))(0));
    REQUIRE(!((PFN_cuDevicePrimaryCtxRetain_v7000)find("cuDevicePrimaryCtxRetain", 7000, 0))(
        &context, 0));
    REQUIRE(!((PFN_cuCtxSetCurrent_v4000)find("cuCtxSetCurrent", 4000, 0))(context));
    REQUIRE(!((PFN_cuModuleLoadData_v2000)find("cuModuleLoadData", 2000, 0))(&module, "any"));
    REQUIRE(!((PFN_cuModuleGetFunction_v2000)find("cuModuleGetFunction", 2000, 0))(&kernel, module,
                                                                                   kernel_name));
    PFN_cuLaunchKernel_v4000 launch = find("cuLaunchKernel", 12000, flags);
    PFN_cuStreamSynchronize_v2000 synchronize = find("cuStreamSynchronize", 12000, flags);
    REQUIRE(!launch(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&(long){KERNEL_NS}}, NULL));
    REQUIRE(!synchronize(flags ? CU_STREAM_PER_THREAD : NULL));
}

static void routes(void)
{
    driver = open_library("libcuda.so.1", RTLD_LOCAL);
    launch_and_wait(by_handle, 0, "by_handle");
    launch_and_wait(by_resolver, 0, "by_resolver");
    launch_and_wait(by_resolved_resolver, 0, "by_resolved_resolver");
    launch_and_wait(by_resolved_resolver, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
                    "per_thread");
    open_library("libcuda.so.1", RTLD_GLOBAL);
    launch_and_wait(by_default_scope, 0, "by_default_scope");
}

static void unknown_abis(void)
{
    driver = open_library("libcuda.so.1", RTLD_LOCAL);
    REQUIRE(!((PFN_cuInit_v2000)by_resolved_resolver("cuInit", 99000, 0))(0));
    /* Each library's copy of the runtime asks again. */
    for (int i = 0; i < 1000; i++)
        REQUIRE(((int (*)(void *))by_resolved_resolver("cuCtxSynchronize", 99000, 0))(NULL));
    REQUIRE(((PFN_cuMemcpyDtoH_v2000)dlsym(driver, "cuMemcpyDtoH"))(NULL, 0, 0));
    /* A runtime looks up every call, and most are never made. */
    void *sum = by_resolved_resolver("cuFutureSum", 99000, 0);
    REQUIRE(sum);
    if (*arguments)
        REQUIRE(((int (*)(double *, ...))sum)(NULL, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0.0, 0.0));
}

static void show_lookup(void *handle, const char *name)
{
    dlopen("/no/such/library.so", RTLD_LAZY);
    errno = EDOM;
    void *found = dlsym(handle, name);
    int error = errno;
    const char *message = dlerror();
    printf("%s %d %d %s\n", name, !!found, error, message ? strstr(message, "undefined") : "none");
}

static void probes(void)
{
    static const char *const names[] = {"cuInit",      "cuGetProcAddress_v2", "cuLaunchKernel_ptsz",
                                        "cuMemcpy_v9", "cuNothing",           "cuptiSubscribe",
                                        "puts"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        show_lookup(RTLD_DEFAULT, names[i]);
    show_lookup(dlopen(NULL, RTLD_LAZY), "cuInit");
    driver = open_library(*arguments, RTLD_LOCAL);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        show_lookup(driver, names[i]);
}

/* The runtime closes a driver that fails to start, and may open it again. */
static void closed_driver(void)
{
    for (int i = 0; i < 3; i++) {
        driver = open_library(*arguments, RTLD_LOCAL);
        PFN_cuInit_v2000 start = dlsym(driver, "cuInit");
        errno = EDOM;
        REQUIRE(start(0) == CUDA_ERROR_NO_DEVICE && errno == EDOM);
        REQUIRE(dlclose(driver) == 0);
        /* Something else takes its place in memory. */
        open_library(i ? "libresolv.so.2" : "libm.so.6", RTLD_LOCAL);
    }
}

/* The driver is not held in memory until it has been called. */
static void unused_driver(void)
{
    for (int i = 0; i < 3; i++) {
        REQUIRE(dlclose(open_library(*arguments, RTLD_LOCAL)) == 0);
        REQUIRE(!dlopen(*arguments, RTLD_LAZY | RTLD_NOLOAD));
        open_library(i ? "libresolv.so.2" : "libm.so.6", RTLD_LOCAL);
    }
    closed_driver();
}

static void run_plugin(void *library)
{
    int (*plugin)(void) = dlsym(library, "plugin");
    printf("%d\n", plugin());
}

/* Opens libraries, each named after its scope, and runs the last. With none, it runs a preload. */
static void plugins(void)
{
    void *library = RTLD_DEFAULT;
    for (char *const *pair = arguments; *pair; pair += 2) {
        int scope = !strcmp(*pair, "global") ? RTLD_GLOBAL : 0;
        library = dlopen(pair[1], RTLD_LAZY | scope | (!strcmp(*pair, "deep") ? RTLD_DEEPBIND : 0));
        if (!library)
            fail(__LINE__, dlerror());
    }
    run_plugin(library);
}

static void show_error(void)
{
    const char *message = dlerror();
    printf("%s\n", message ? message : "none");
}

/* Each of these calls makes the shim use the loader: the first lookup, and the first call. */
static void unread_error(void)
{
    driver = open_library("libcuda.so.1", RTLD_LOCAL);
    PFN_cuGetProcAddress_v11030 resolve = dlsym(driver, "cuGetProcAddress");
    PFN_cuInit_v2000 start = NULL;
    dlsym(driver, "no_such_symbol");
    REQUIRE(!resolve("cuInit", (void **)&start, 2000, 0));
    show_error();
    dlopen("/no/such/library.so", RTLD_LAZY);
    REQUIRE(!start(0));
    if (*arguments)
        dlsym(driver, *arguments);
    show_error();
    show_error();
}

static void plugin_after_cuda(void)
{
    driver = open_library("libcuda.so.1", RTLD_LOCAL);
    launch_and_wait(by_handle, 0, "kernel");
    run_plugin(open_library(*arguments, RTLD_LOCAL));
}

/* The second plugin is loaded where the first was. */
static void replaced_plugin(void)
{
    open_library("libcuda.so.1", RTLD_LOCAL);
    for (char *const *path = arguments; *path; path++) {
        void *library = open_library(*path, RTLD_LOCAL);
        REQUIRE(((int (*)(void))dlsym(library, "plugin"))() == 0);
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } trials[] = {
        {"routes", routes},
        {"unknown_abis", unknown_abis},
        {"probes", probes},
        {"closed_driver", closed_driver},
        {"unused_driver", unused_driver},
        {"plugins", plugins},
        {"unread_error", unread_error},
        {"plugin_after_cuda", plugin_after_cuda},
        {"replaced_plugin", replaced_plugin},
    };
    REQUIRE(argc > 1);
    arguments = argv + 2;
    for (size_t i = 0; i < sizeof trials / sizeof *trials; i++) {
        if (strcmp(argv[1], trials[i].name) == 0) {
            trials[i].run();
            return 0;
        }
    }
    return 2;
}
