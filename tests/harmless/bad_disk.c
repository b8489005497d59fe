/* A preload that makes the recording's file system misbehave, as BAD_DISK says: "full" after the
 * first segment, "full-at-once", or "no-mmap". */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is(const char *trouble)
{
    const char *chosen = getenv("BAD_DISK");
    return chosen && strcmp(chosen, trouble) == 0;
}

int posix_fallocate(int descriptor, off_t offset, off_t bytes)
{
    static int calls;
    if (is("full-at-once") || (is("full") && calls++))
        return ENOSPC;
    return ftruncate(descriptor, offset + bytes) == 0 ? 0 : errno;
}

void *mmap(void *address, size_t bytes, int protection, int flags, int descriptor, off_t offset)
{
    if (descriptor >= 0 && flags & MAP_SHARED && is("no-mmap")) {
        errno = ENODEV;
        return MAP_FAILED;
    }
    return (void *)syscall(SYS_mmap, address, bytes, protection, flags, descriptor, offset);
}
