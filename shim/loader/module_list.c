#include "loader/module_list.h"

#include "core/base.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A tenth of a second or more. Bounded, since either side may have a lock that the other needs. */
#define MOST_SLEEPS 2000
#define SLEEP_NS 50000

static atomic_int visitor_count;
static atomic_int fork_count;

/* libc's own sleeps are cancellation points. */
static void sleep_briefly(void)
{
    int saved_errno = errno;
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
    errno = saved_errno;
}

static void before_fork(void)
{
    fork_count++;
    for (unsigned sleeps = 0; visitor_count > 0 && sleeps < MOST_SLEEPS; sleeps++)
        sleep_briefly();
}

static void in_parent(void)
{
    fork_count--;
}

static void in_child(void)
{
    fork_count = 0;
    visitor_count = 0;
}

void sb_module_list_prepare(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

/* Each side counts itself before it looks at the other, so one of them sees the other. */
int sb_visit_modules(int (*visit)(struct dl_phdr_info *module, size_t bytes, void *data),
                     void *data)
{
    visitor_count++;
    for (unsigned sleeps = 0; fork_count > 0 && sleeps < MOST_SLEEPS; sleeps++) {
        visitor_count--;
        sleep_briefly();
        visitor_count++;
    }
    int result = dl_iterate_phdr(visit, data);
    visitor_count--;
    return result;
}
