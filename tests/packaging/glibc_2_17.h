/* Stand-ins for what the simulator uses and glibc 2.17 lacks. test_portability.py puts this before
 * every file, to have a driver on which to try the shim there. */
#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MFD_CLOEXEC 1U
#define NS_PER_SECOND 1000000000LL

static inline int memfd_create(const char *name, unsigned flags)
{
    return (int)syscall(SYS_memfd_create, name, flags);
}

static inline int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                         clockid_t clock, const struct timespec *until)
{
    struct timespec now, wall;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &wall);
    long long wall_ns = (wall.tv_sec + until->tv_sec - now.tv_sec) * NS_PER_SECOND + wall.tv_nsec +
                        until->tv_nsec - now.tv_nsec;
    wall = (struct timespec){wall_ns / NS_PER_SECOND, wall_ns % NS_PER_SECOND};
    return pthread_cond_timedwait(condition, mutex, &wall);
}

#undef NS_PER_SECOND
