#include "core/safe_read.h"

#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_SIGNAL_SET_BYTES 8
#define NO_SUCH_OPERATION (-1)

/* The kernel reads the signal set before it refuses the operation, so nothing is changed. */
bool sb_is_readable(uintptr_t address)
{
    int saved_errno = errno;
    syscall(SYS_rt_sigprocmask, NO_SUCH_OPERATION, address, NULL, KERNEL_SIGNAL_SET_BYTES);
    bool readable = errno == EINVAL;
    errno = saved_errno;
    return readable;
}

bool sb_can_tell_readable(void)
{
    uintptr_t word = 0;
    return sb_is_readable((uintptr_t)&word) && !sb_is_readable(1);
}

__attribute__((no_sanitize("address", "thread"))) bool sb_safe_read(uintptr_t address,
                                                                    uintptr_t *word)
{
    if (!address || address % sizeof *word || !sb_is_readable(address) || !sb_can_tell_readable())
        return false;
    *word = *(const uintptr_t *)address;
    return true;
}
