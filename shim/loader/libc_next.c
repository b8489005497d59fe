#include "loader/libc_next.h"

#include "loader/symbols.h"

#include <dlfcn.h>
#include <errno.h>

#define FIND(field, name) (libc.field = (__typeof__(libc.field))sb_next_dlsym(RTLD_NEXT, name))

/* Another library's constructor, or a sanitizer's start, may come before ours. */
SB_BEFORE_SANITIZERS const struct sb_libc *sb_libc(void)
{
    static struct sb_libc libc;
    if (!libc.signal) {
        FIND(exit_at_once, "_exit");
        FIND(execve, "execve");
        FIND(execvpe, "execvpe");
        FIND(fexecve, "fexecve");
        FIND(sigaction, "sigaction");
        FIND(sigset, "sigset");
        FIND(sysv_signal, "__sysv_signal");
        FIND(signal, "signal");
    }
    return &libc;
}

__attribute__((constructor)) static void find_early(void)
{
    int saved_errno = errno;
    sb_libc();
    errno = saved_errno;
}
