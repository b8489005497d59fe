#include "lookup.h"

#include "cupti/rivals.h"
#include "driver.h"
#include "hooks.h"
#include "log.h"
#include "modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

/* calls.def has every ABI up to this version of CUDA. A later one may mean an ABI that it lacks. */
#define NEWEST_KNOWN_VERSION 13000
#define FIRST_PER_THREAD_VERSION 7000

#define JIT_ENTRY "__cuda_CallJitEntryPoint"

#define MAX_GAPS 64
#define GAP_NAME_BYTES 80

typedef void *dlsym_function(void *, const char *);
typedef CUresult resolver(const char *, void **, int, cuuint64_t);
typedef CUresult resolver_v2(const char *, void **, int, cuuint64_t, void *);

extern dlsym_function *_Atomic sb_dlsym_target;

/* Shared with trampolines.S. */
extern char sb_jit_entry[];
void *_Atomic sb_jit_target;
atomic_uint sb_jit_count;
dlsym_function *sb_route_dlsym(void *handle, const char *name);

/* Without a lock, because a forked child may look things up too. */
static struct {
    char name[GAP_NAME_BYTES];
    atomic_bool named;
    atomic_bool unreported;
} gaps[MAX_GAPS];
static atomic_uint gap_count;

void sb_lookup_note_gaps(void)
{
    for (unsigned i = 0; sb_log_is_open && i < gap_count && i < MAX_GAPS; i++)
        if (atomic_exchange(&gaps[i].unreported, false))
            sb_log_note(SB_NOTE_PASSED_THROUGH, 0, gaps[i].name);
}

static void note_gap(const char *name)
{
    for (unsigned i = 0; i < MAX_GAPS; i++)
        if (gaps[i].named && strcmp(gaps[i].name, name) == 0)
            return;
    unsigned index = gap_count < MAX_GAPS ? gap_count++ : MAX_GAPS;
    if (index >= MAX_GAPS)
        return;
    snprintf(gaps[index].name, GAP_NAME_BYTES, "%s", name);
    gaps[index].named = true;
    gaps[index].unreported = true;
    sb_lookup_note_gaps();
}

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
    void *first = NULL;
    bool fits = atomic_compare_exchange_strong(&hook->looked_up_targets[variant], &first, target) ||
                are_in_one_module(first, target);
    return fits ? hook->looked_up_wrappers[variant] : target;
}

/* The hook with this name and the newest ABI up to `version`. */
static struct sb_hook *hook_named(const char *name, size_t name_bytes, int version)
{
    struct sb_hook *best = NULL;
    for (size_t i = 0; i < sb_hook_count; i++) {
        struct sb_hook *hook = sb_hooks[i];
        if (!strncmp(hook->name, name, name_bytes) && !hook->name[name_bytes] &&
            hook->version <= version && (!best || hook->version > best->version))
            best = hook;
    }
    return best;
}

/* The program's own lookup is always the last call to the loader, so dlerror tells of it. */
static void *look_up_driver_call(void *handle, const char *symbol)
{
    int saved_errno = errno;
    enum sb_variant variant = 0;
    struct sb_hook *hook = sb_hook_exported_as(symbol, &variant);
    void *driver = sb_driver_attach();
    void *in_driver = driver ? sb_find_symbol(driver, symbol) : NULL;
    bool is_our_export = hook && !in_driver && !hook->exported_targets[variant] &&
                         sb_is_own_address(sb_find_symbol(handle, symbol));
    errno = saved_errno;

    /* Finding our export would tell the program that there is a driver with this call. */
    void *found = sb_next_dlsym(is_our_export ? RTLD_NEXT : handle, symbol);
    if (!found || found != in_driver)
        return found;
    if (hook)
        return wrapper_for(hook, variant, found);
    note_gap(symbol);
    errno = saved_errno;
    return found;
}

static void *look_up_jit_entry(void *handle, const char *symbol)
{
    void *found = sb_next_dlsym(handle, symbol);
    void *first = NULL;
    if (found && (atomic_compare_exchange_strong(&sb_jit_target, &first, found) || first == found))
        return sb_jit_entry;
    return found;
}

static void *look_up_past_us(void *handle, const char *symbol)
{
    (void)handle;
    return sb_next_dlsym(RTLD_NEXT, symbol);
}

static void *find_nothing(void *handle, const char *symbol)
{
    (void)handle;
    (void)symbol;
    return NULL;
}

/* RTLD_DEFAULT searches the caller's scope, so it is passed on wherever our export can serve. */
static bool is_ours_to_answer(void *handle, const char *symbol)
{
    if (strncmp(symbol, "cu", 2) != 0 || !hook_named(symbol, strcspn(symbol, "_"), INT32_MAX))
        return false;
    if (handle != RTLD_DEFAULT)
        return true;
    int saved_errno = errno;
    enum sb_variant variant = 0;
    struct sb_hook *hook = sb_hook_exported_as(symbol, &variant);
    bool leads_nowhere = hook && !sb_exported_target(hook, variant);
    errno = saved_errno;
    return leads_nowhere;
}

SB_BEFORE_SANITIZERS dlsym_function *sb_route_dlsym(void *handle, const char *symbol)
{
    if (!sb_dlsym_target)
        sb_next_dlsym(NULL, NULL);
    if (handle != RTLD_NEXT && symbol) {
        if (symbol[0] == 'c' && symbol[1] == 'u') {
            if (is_ours_to_answer(handle, symbol))
                return look_up_driver_call;
            sb_cupti_notice_lookup(symbol);
            if (handle == RTLD_DEFAULT && sb_cupti_export_leads_nowhere(symbol))
                return look_up_past_us;
        }
        if (handle != RTLD_DEFAULT && strcmp(symbol, JIT_ENTRY) == 0)
            return look_up_jit_entry;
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
    if (!request->resolver)
        return CUDA_ERROR_NOT_FOUND;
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

static CUresult resolve(const struct request *request, void **function, void *status)
{
    CUresult result = ask(request, function, status);
    if (result != CUDA_SUCCESS || !function || !*function || !request->name)
        return result;
    int saved_errno = errno;
    size_t name_bytes = strlen(request->name);
    struct sb_hook *hook = hook_named(request->name, name_bytes, request->version);
    if (hook && has_known_abi(*request, *function)) {
        bool per_thread = hook->symbols[SB_VARIANT_PER_THREAD] &&
                          request->version >= FIRST_PER_THREAD_VERSION &&
                          request->flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
        enum sb_variant variant = per_thread ? SB_VARIANT_PER_THREAD : SB_VARIANT_LEGACY;
        /* A driver that resolves its own names through the global scope returns our export. */
        if (!sb_is_own_address(*function))
            *function = wrapper_for(hook, variant, *function);
    } else if (hook_named(request->name, name_bytes, INT32_MAX)) {
        note_gap(request->name);
    }
    errno = saved_errno;
    return result;
}

SB_EXPORT resolver exported_resolver __asm__("cuGetProcAddress");
SB_EXPORT resolver_v2 exported_resolver_v2 __asm__("cuGetProcAddress_v2");

CUresult exported_resolver(const char *name, void **function, int version, cuuint64_t flags)
{
    void *target = sb_exported_target(&sb_resolver_hook, SB_VARIANT_LEGACY);
    if (!target)
        target = sb_find_hidden_by_us("cuGetProcAddress", __builtin_return_address(0));
    return resolve(&(struct request){target, false, name, version, flags}, function, NULL);
}

CUresult exported_resolver_v2(const char *name, void **function, int version, cuuint64_t flags,
                              void *status)
{
    void *target = sb_exported_target(&sb_resolver_v2_hook, SB_VARIANT_LEGACY);
    if (!target)
        target = sb_find_hidden_by_us("cuGetProcAddress_v2", __builtin_return_address(0));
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
    .looked_up_wrappers = {(void *)looked_up_resolver},
};

struct sb_hook sb_resolver_v2_hook = {
    .name = "cuGetProcAddress",
    .version = 12000,
    .symbols = {"cuGetProcAddress_v2"},
    .looked_up_wrappers = {(void *)looked_up_resolver_v2},
};
