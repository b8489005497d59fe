#include "sampler/sandbox.h"

#include "loader/symbols.h"
#include "process/seccomp.h"
#include "process/session.h"
#include "recording/sampling_ways.h"
#include "sampler/peek.h"
#include "sampler/running_stack.h"
#include "sampler/task_files.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/prctl.h>

/* From linux/seccomp.h, which lacks them on old systems. */
#define SET_MODE_FILTER 1U
#define FILTER_ALL_THREADS 1U

/* About two seconds. Bounded, since the sampler may be waiting for a lock that this thread has. */
#define SLEEPS_FOR_PASS 30000

/* The kernel's results from here to -1 are errors. */
#define LEAST_ERROR (-4095)

/* Shared with syscall.S. The kernel is entered directly until the shim's constructor has run: an
 * allocator makes system calls as it starts, and the loader, which allocates, cannot be asked for
 * libc's function then. */
long sb_syscall(long number, ...);
long sb_enter_kernel(long number, ...);
long sb_result_of_syscall(long result);
long sb_seccomp(long number, long operation, long flags, long program, long fourth, long fifth);
__typeof__(syscall) *_Atomic sb_next_syscall = sb_enter_kernel;

struct sb_spin_lock sb_pass_lock;

/* The ways were shown to be harmless under these seccomp filters, and under no later ones. */
static struct {
    atomic_uint ways;
    int mode;
    unsigned filter_count;
} sandbox;

static void allow(unsigned ways)
{
    sandbox.ways = ways;
    sb_peek_allow(ways & SB_WAY_MEMORY);
    sb_task_files_allow(ways & SB_WAY_PROC);
    sb_running_stacks_allow(ways & SB_WAY_PERF);
}

static bool has_changed(void)
{
    if (prctl(PR_GET_SECCOMP) != sandbox.mode)
        return true;
    return sandbox.filter_count &&
           sb_task_filter_count((pid_t)syscall(SYS_gettid)) > sandbox.filter_count;
}

void sb_sandbox_try_ways(void)
{
    sb_spin_lock(&sb_pass_lock);
    sandbox.mode = prctl(PR_GET_SECCOMP);
    sandbox.ways = sb_has_added_filter() ? 0 : sb_harmless_sampling_ways();
    sb_task_files_allow(sandbox.ways & SB_WAY_PROC);
    if (sandbox.mode > 0) {
        sandbox.filter_count = sb_task_filter_count((pid_t)syscall(SYS_gettid));
        sb_task_files_close(0);
    }
    sb_spin_unlock(&sb_pass_lock);
}

void sb_sandbox_check(void)
{
    if (sandbox.ways && has_changed())
        allow(0);
}

void sb_sandbox_allow_ways(void)
{
    sb_sandbox_check();
    allow(sandbox.ways);
}

unsigned sb_sandbox_ways(void)
{
    return sandbox.ways;
}

SB_BEFORE_SANITIZERS long sb_result_of_syscall(long result)
{
    if (result >= 0 || result < LEAST_ERROR)
        return result;
    errno = (int)-result;
    return -1;
}

__attribute__((constructor)) static void find_next_syscall(void)
{
    int saved_errno = errno;
    void *found = sb_next_dlsym(RTLD_NEXT, "syscall");
    if (found)
        sb_next_syscall = (__typeof__(syscall) *)found;
    errno = saved_errno;
}

/* The kernel has no use for the spare arguments, but an earlier filter may test them. */
long sb_seccomp(long number, long operation, long flags, long program, long fourth, long fifth)
{
    int saved_errno = errno;
    bool holds = (unsigned)operation == SET_MODE_FILTER && flags & FILTER_ALL_THREADS &&
                 sb_session_is_ours() && sb_spin_lock_within(&sb_pass_lock, SLEEPS_FOR_PASS);
    errno = saved_errno;
    long result = sb_next_syscall(number, operation, flags, program, fourth, fifth);
    if (holds && result >= 0)
        allow(0);
    if (holds)
        sb_spin_unlock(&sb_pass_lock);
    return result;
}

void *sb_look_up_syscall(void *handle, const char *symbol)
{
    void *found = sb_next_dlsym(handle, symbol);
    return found == (void *)sb_next_syscall ? (void *)sb_syscall : found;
}
