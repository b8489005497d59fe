/* The calls are bare, so that a program's sanitizer takes none of them for a race. */
#include "sampler/descriptors.h"

#include "core/base.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Under the usual limit of 1,024, this leaves the program seven eighths in one run of numbers. */
#define FIRST_NUMBER 896
#define FIRST_PAUSE_NS (100 * SB_MS)

static uint64_t pause_ns;
static uint64_t paused_until_ns;

bool sb_may_open_descriptor(void)
{
    return sb_now_ns() >= paused_until_ns;
}

static long first_number(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t top = limit.rlim_cur - limit.rlim_cur / 8;
    return top < FIRST_NUMBER ? (long)top : FIRST_NUMBER;
}

/* The kernel makes room for the copy before it finds that there is nothing to copy. */
void sb_descriptors_make_room(void)
{
    syscall(SYS_dup3, -1, first_number(), 0);
}

bool sb_descriptor_keep(struct sb_descriptor *descriptor, int opened)
{
    struct stat status;
    if (opened < 0 || syscall(SYS_fstat, opened, &status) != 0)
        return false;
    struct sb_descriptor low = {opened, status.st_dev, status.st_ino};
    long number = syscall(SYS_fcntl, opened, F_DUPFD_CLOEXEC, first_number());
    /* The program may have closed it meanwhile, and been given its number. */
    if (syscall(SYS_fstat, opened, &status) == 0 && status.st_dev == low.device &&
        status.st_ino == low.inode)
        syscall(SYS_close, opened);
    *descriptor = (struct sb_descriptor){number > 0 ? (int)number : 0, low.device, low.inode};
    return descriptor->number;
}

void sb_descriptor_lose(struct sb_descriptor *descriptor)
{
    descriptor->number = 0;
    if (!sb_may_open_descriptor())
        return;
    pause_ns = pause_ns ? 2 * pause_ns : FIRST_PAUSE_NS;
    paused_until_ns = sb_now_ns() + pause_ns;
}

bool sb_descriptor_is_ours(struct sb_descriptor *descriptor)
{
    struct stat status;
    if (descriptor->number &&
        (syscall(SYS_fstat, descriptor->number, &status) != 0 ||
         status.st_dev != descriptor->device || status.st_ino != descriptor->inode))
        sb_descriptor_lose(descriptor);
    return descriptor->number;
}

void sb_descriptor_close(struct sb_descriptor *descriptor)
{
    if (sb_descriptor_is_ours(descriptor))
        syscall(SYS_close, descriptor->number);
    descriptor->number = 0;
}
