/* Refuses to change the protection of pages, as a strict sandbox might. */
#include <errno.h>
#include <sys/mman.h>

int mprotect(void *address, size_t bytes, int protection)
{
    errno = EACCES;
    return -1;
}
