/* Hands the program our wrappers when it looks driver calls up by dlsym or cuGetProcAddress. */
#include "cuda/hooks/hooks.h"
#include "cuda/hooks/interposition.h"
#include "cuda/hooks/unknown_calls.h"
#include "driver/driver.h"
#include "loader/symbols.h"
#include "sampler/sandbox.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

/* calls.def has every ABI up to this version of CUDA. A later one may mean an ABI that it lacks. */
#define NEWEST_KNOWN_VERSION 13050
#define FIRST_PER_THREAD_VERSION 7000

#define JIT_ENTRY "__cuda_CallJitEntryPoint"

typedef CUresult resolver(const char *, void **, int, cuuint64_t);
typedef CUresult resolver_v2(const char *, void **, int, cuuint64_t, void *);

/* Shared with trampolines.S. */
extern char sb_jit_entry[];
void *_Atomic sb_jit_target;
sb_dlsym_function *sb_route_dlsym(void *handle, const char *name);

static bool are_in_one_module(void *a, void *b)
{
    Dl_info of_a;
    Dl_info of_b;
    return a == b || (dladdr(a, &of_a) && dladdr(b, &of_b) && of_a.dli_fbase == of_b.dli_fbase);
}

/* A wrapper has one target. If another preload hooks the call too, one of its function and the
 * driver's leads to the other, so wrapping the first that is asked for sees every call. */
static void *wrapper_for(struct sb_hook *hook, enum sb_variant variant, void *target)
{
    if (target == hook->exported_targets[variant])
        return hook->exported_wrappers[variant];
    void *first = NULL;
    bool fits = atomic_compare_exchange_strong(&hook->looked_up_targets[variant], &first, target) ||
                are_in_one_module(first, target);
    return fits ? hook->looked_up_wrappers[variant] : target;
}

/* The driver's symbols lead to us already, unless the system would not let them be changed. The
 * program's own lookup is the last call to the loader, so dlerror tells of it. */
static void *look_up_driver_call(void *handle, const char *symbol)
{
    int saved_errno = errno;
    enum sb_variant variant = 0;
    struct sb_hook *hook = sb_hook_exported_as(symbol, &variant);
    void *driver = hook && !hook->exported_targets[variant] ? sb_driver_attach() : NULL;
    void *in_driver = driver ? sb_find_symbol(driver, symbol) : NULL;
    errno = saved_errno;
    void *found = sb_next_dlsym(handle, symbol);
    return found && found == in_driver ? wrapper_for(hook, variant, found) : found;
}

static void *look_up_jit_entry(void *handle, const char *symbol)
{
    void *found = sb_next_dlsym(handle, symbol);
    void *first = NULL;
    if (found && (atomic_compare_exchange_strong(&sb_jit_target, &first, found) || first == found))
        return sb_jit_entry;
    return found;
}

static void *find_nothing(void *handle, const char *symbol)
{
    (void)handle;
    (void)symbol;
    return NULL;
}

/* RTLD_DEFAULT and RTLD_NEXT count from the caller, so they are always passed on. */
SB_BEFORE_SANITIZERS sb_dlsym_function *sb_route_dlsym(void *handle, const char *symbol)
{
    if (!sb_dlsym_target)
        sb_next_dlsym(NULL, NULL);
    if (handle == RTLD_DEFAULT && symbol && sb_is_driver_name(symbol))
        sb_interpose_new_libraries();
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT && symbol) {
        if (sb_is_driver_name(symbol) || !sb_library_loads_are_seen())
            sb_interpose_new_libraries();
        if (sb_is_driver_name(symbol))
            return look_up_driver_call;
        if (strcmp(symbol, JIT_ENTRY) == 0)
            return look_up_jit_entry;
        if (strcmp(symbol, "syscall") == 0)
            return sb_look_up_syscall;
    }
    return sb_dlsym_target ? sb_dlsym_target : find_nothing;
}

struct request {
    void *resolver;
    bool has_status;
    const char *name;
    int version;
    cuuint64_t flags;
};

static CUresult ask(const struct request *request, void **function, void *status)
{
    if (request->has_status)
        return ((resolver_v2 *)request->resolver)(request->name, function, request->version,
                                                  request->flags, status);
    return ((resolver *)request->resolver)(request->name, function, request->version,
                                           request->flags);
}

static bool has_known_abi(struct request request, void *function)
{
    if (request.version <= NEWEST_KNOWN_VERSION)
        return true;
    void *known = NULL;
    request.version = NEWEST_KNOWN_VERSION;
    return ask(&request, &known, NULL) == CUDA_SUCCESS && known == function;
}

static void *stand_in_for(const struct request *request, void *function)
{
    struct sb_hook *hook = sb_hook_named(request->name, request->version);
    if (!hook || !has_known_abi(*request, function))
        return sb_watch_if_unknown(request->name, function);
    bool per_thread = hook->symbols[SB_VARIANT_PER_THREAD] &&
                      request->version >= FIRST_PER_THREAD_VERSION &&
                      request->flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    return wrapper_for(hook, per_thread ? SB_VARIANT_PER_THREAD : SB_VARIANT_LEGACY, function);
}

static CUresult resolve(const struct request *request, void **function, void *status)
{
    CUresult result = ask(request, function, status);
    /* A driver that resolves its own names through the loader returns our wrapper. */
    if (result != CUDA_SUCCESS || !function || !*function || !request->name ||
        sb_is_own_address(*function))
        return result;
    int saved_errno = errno;
    sb_driver_attach();
    void *stand_in = stand_in_for(request, *function);
    if (stand_in)
        *function = stand_in;
    errno = saved_errno;
    return result;
}

static CUresult exported_resolver(const char *name, void **function, int version, cuuint64_t flags)
{
    void *target = sb_resolver_hook.exported_targets[SB_VARIANT_LEGACY];
    return resolve(&(struct request){target, false, name, version, flags}, function, NULL);
}

static CUresult exported_resolver_v2(const char *name, void **function, int version,
                                     cuuint64_t flags, void *status)
{
    void *target = sb_resolver_v2_hook.exported_targets[SB_VARIANT_LEGACY];
    return resolve(&(struct request){target, true, name, version, flags}, function, status);
}

static CUresult looked_up_resolver(const char *name, void **function, int version, cuuint64_t flags)
{
    void *target = sb_resolver_hook.looked_up_targets[SB_VARIANT_LEGACY];
    return resolve(&(struct request){target, false, name, version, flags}, function, NULL);
}

static CUresult looked_up_resolver_v2(const char *name, void **function, int version,
                                      cuuint64_t flags, void *status)
{
    void *target = sb_resolver_v2_hook.looked_up_targets[SB_VARIANT_LEGACY];
    return resolve(&(struct request){target, true, name, version, flags}, function, status);
}

struct sb_hook sb_resolver_hook = {
    .name = "cuGetProcAddress",
    .version = 11030,
    .symbols = {"cuGetProcAddress"},
    .exported_wrappers = {(void *)exported_resolver},
    .looked_up_wrappers = {(void *)looked_up_resolver},
};

struct sb_hook sb_resolver_v2_hook = {
    .name = "cuGetProcAddress",
    .version = 12000,
    .symbols = {"cuGetProcAddress_v2"},
    .exported_wrappers = {(void *)exported_resolver_v2},
    .looked_up_wrappers = {(void *)looked_up_resolver_v2},
};
