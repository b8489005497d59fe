/* exec gives any child SIGCHLD as its exit signal, so a go-between that has none starts the command
 * and exits. Both share the program's memory until then: a copy would take long in a large program,
 * and is unsafe where a network card has pages pinned. So they make only bare system calls. */
#include "process/detached.h"

#include "core/base.h"
#include "loader/symbols.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_BYTES (32U << 10)
#define CLOSE_RANGE 436 /* the same on every architecture, and missing from old headers */
#define MOST_DESCRIPTORS (1U << 20)
#define SLEEPS_FOR_START 50000
#define SLEEP_US 100

/* ThreadSanitizer stands in front of `clone`, and takes each for a fork. */
int libc_clone(int (*run)(void *), void *stack, int flags, void *data, ...) __asm__("__clone");

static struct {
    char *const *words;
    char *const *environment;
    unsigned descriptor_count;
    bool stays;
    atomic_bool has_started;
} task;

static _Alignas(16) char stacks[2][STACK_BYTES];
static pid_t go_between; /* until it is reaped */

SB_BEFORE_SANITIZERS static int become_command(void *unused)
{
    (void)unused;
    for (int i = 0; i <= STDERR_FILENO; i++)
        syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    syscall(SYS_execve, task.words[0], task.words, task.environment);
    return 1;
}

SB_BEFORE_SANITIZERS static int start_command(void *unused)
{
    static const unsigned long default_action[4];
    syscall(SYS_setsid);
    syscall(SYS_rt_sigaction, SIGCHLD, default_action, NULL, sizeof(unsigned long));
    if (syscall(CLOSE_RANGE, 0, ~0U, 0) < 0)
        for (unsigned descriptor = 0; descriptor < task.descriptor_count; descriptor++)
            syscall(SYS_close, descriptor);
    bool stays = task.stays;
    int command = libc_clone(become_command, stacks[1] + STACK_BYTES,
                             CLONE_VM | CLONE_VFORK | SIGCHLD, unused);
    /* From here on no call may fail, as errno is that of a thread which is running again. */
    task.has_started = true;
    if (stays && command > 0)
        syscall(SYS_wait4, command, NULL, 0, NULL);
    return 0;
}

/* An orphan would become the child of a program that is a container's first process. */
static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper);
}

static bool reap_go_between(int flags)
{
    if (go_between > 0 && syscall(SYS_wait4, go_between, NULL, __WALL | flags, NULL) == 0)
        return false;
    go_between = 0;
    return true;
}

void sb_start_detached(char *const *words, char *const *environment)
{
    if (!reap_go_between(WNOHANG))
        return;
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    task.words = words;
    task.environment = environment;
    task.descriptor_count =
        descriptors.rlim_cur < MOST_DESCRIPTORS ? (unsigned)descriptors.rlim_cur : MOST_DESCRIPTORS;
    task.stays = adopts_orphans();
    task.has_started = false;

    /* None of the program's handlers may run in either. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    go_between = libc_clone(start_command, stacks[0] + STACK_BYTES, CLONE_VM, NULL);
    if (!task.stays)
        reap_go_between(0);
    for (int i = 0; i < SLEEPS_FOR_START && go_between > 0 && !task.has_started; i++)
        usleep(SLEEP_US);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
