#include "driver.h"

#include "hooks.h"
#include "modules.h"

#include <dlfcn.h>
#include <errno.h>

struct sb_driver sb_driver;

typedef void *dlsym_function(void *, const char *);

/* Where lookup.c routes the lookups that are not ours. */
dlsym_function *_Atomic sb_dlsym_target;

static void *_Atomic driver_handle;

SB_BEFORE_SANITIZERS void *sb_next_dlsym(void *handle, const char *name)
{
    /* dlsym moved from libdl into libc in 2.34; the other two are x86-64's and aarch64's first. */
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    for (size_t i = 0; !sb_dlsym_target && i < SB_LENGTH(versions); i++)
        sb_dlsym_target = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    /* volatile forbids a tail call, with which RTLD_NEXT would count from our caller. */
    void *volatile symbol = name && sb_dlsym_target ? sb_dlsym_target(handle, name) : NULL;
    return symbol;
}

void *sb_find_symbol(void *handle, const char *name)
{
    void *symbol = sb_next_dlsym(handle, name);
    if (!symbol)
        dlerror();
    return symbol;
}

void *sb_find_hidden_by_us(const char *name, const void *caller)
{
    int saved_errno = errno;
    void *found = sb_find_symbol(RTLD_NEXT, name);
    Dl_info module;
    if (!found && dladdr(caller, &module) && module.dli_fname) {
        void *scope = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        found = scope ? sb_find_symbol(scope, name) : NULL;
        if (scope)
            dlclose(scope);
        dlerror();
    }
    errno = saved_errno;
    return sb_is_own_address(found) ? NULL : found;
}

static void find_targets(void *handle, struct sb_hook *hook)
{
    for (int variant = 0; variant < SB_VARIANT_COUNT && hook->symbols[variant]; variant++) {
        void *in_driver = sb_find_symbol(handle, hook->symbols[variant]);
        /* A later preload may hook the call too. RTLD_NEXT cannot see a driver in local scope. */
        void *next = sb_find_symbol(RTLD_NEXT, hook->symbols[variant]);
        hook->exported_targets[variant] = next ? next : in_driver;
    }
}

void *sb_driver_attach(void)
{
    void *handle = driver_handle;
    if (handle)
        return handle;
    int saved_errno = errno;
    handle = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!handle) {
        dlerror();
        errno = saved_errno;
        return NULL;
    }
#define SB_FIND_CALL(field, symbol, ...)                                                           \
    sb_driver.field = (CUresult(*)(__VA_ARGS__))sb_find_symbol(handle, symbol);
    SB_DRIVER_CALLS(SB_FIND_CALL)
    for (size_t i = 0; i < sb_hook_count; i++)
        find_targets(handle, sb_hooks[i]);
    driver_handle = handle;
    errno = saved_errno;
    return handle;
}
