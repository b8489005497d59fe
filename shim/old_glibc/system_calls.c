/* Functions that glibc 2.17 does not export. exports.map keeps these from the program. */
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* On x86-64 and aarch64, glibc's struct stat is the kernel's. */
int stat(const char *restrict file, struct stat *restrict buf)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, file, buf, 0);
}

int fstat(int fd, struct stat *buf)
{
    return (int)syscall(SYS_fstat, fd, buf);
}

ssize_t getrandom(void *buffer, size_t length, unsigned flags)
{
    return syscall(SYS_getrandom, buffer, length, flags);
}
