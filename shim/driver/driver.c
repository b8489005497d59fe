#include "driver/driver.h"

#include "cuda/hooks/interposition.h"
#include "loader/dl_error.h"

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
    return sb_undiverted(name, symbol);
}

void *sb_driver_attach(void)
{
    void *handle = driver_handle;
    const char *path = handle ? NULL : sb_diverted_driver_path();
    if (!path)
        return handle;
    int saved_errno = errno;
    char *unread = sb_dl_error_take();
    handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle) {
#define SB_FIND_CALL(field, symbol, ...)                                                           \
    sb_driver.field = (CUresult(*)(__VA_ARGS__))sb_find_symbol(handle, symbol);
        SB_DRIVER_CALLS(SB_FIND_CALL)
        driver_handle = handle;
    }
    dlerror();
    sb_dl_error_put_back(unread);
    errno = saved_errno;
    return handle;
}
