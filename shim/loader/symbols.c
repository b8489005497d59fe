#include "loader/symbols.h"

#include <dlfcn.h>

sb_dlsym_function *_Atomic sb_dlsym_target;

static sb_unwrapper *_Atomic unwrap;

SB_BEFORE_SANITIZERS void *sb_next_dlsym(void *handle, const char *name)
{
    /* dlsym moved from libdl into libc in 2.34; the other two are x86-64's and aarch64's first. */
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    for (size_t i = 0; !sb_dlsym_target && i < SB_LENGTH(versions); i++)
        sb_dlsym_target = (sb_dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    /* volatile forbids a tail call, with which RTLD_NEXT would count from our caller. */
    void *volatile symbol = name && sb_dlsym_target ? sb_dlsym_target(handle, name) : NULL;
    return symbol;
}

void *sb_find_symbol(void *handle, const char *name)
{
    void *symbol = sb_next_dlsym(handle, name);
    if (!symbol)
        dlerror();
    void *original = unwrap && sb_is_own_address(symbol) ? unwrap(name, symbol) : NULL;
    return original ? original : symbol;
}

void sb_set_unwrapper(sb_unwrapper *unwrapper)
{
    unwrap = unwrapper;
}
