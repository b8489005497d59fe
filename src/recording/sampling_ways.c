#include "recording/sampling_ways.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
#define REGISTERS (1ULL << PERF_REG_X86_BP | 1ULL << PERF_REG_X86_SP | 1ULL << PERF_REG_X86_IP)
#else
#define REGISTERS                                                                                  \
    (1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_LR | 1ULL << PERF_REG_ARM64_SP |          \
     1ULL << PERF_REG_ARM64_PC)
#endif

/* How long the thread runs on before it is looked at. */
#define STACK_EVENT_PERIOD_NS 30000

int sb_open_stack_event(pid_t tid)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER3,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = STACK_EVENT_PERIOD_NS,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTERS,
        .sample_stack_user = SB_STACK_EVENT_COPY_BYTES,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* These make each call even after one has failed, since a filter may kill for any of them. */
static bool try_memory(void)
{
    long words[2] = {1, 0};
    struct iovec from = {&words[0], sizeof *words};
    struct iovec to = {&words[1], sizeof *words};
    return syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1, &from, 1, 0) > 0;
}

static bool try_proc(void)
{
    char text[64];
    long descriptor = syscall(SYS_openat, AT_FDCWD, "/proc/self/stat", O_RDONLY | O_CLOEXEC);
    long copy = syscall(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, 3);
    bool works = syscall(SYS_pread64, copy, text, sizeof text, 0) > 0;
    syscall(SYS_dup3, -1, 3, 0);
    syscall(SYS_close, copy);
    syscall(SYS_close, descriptor);
    return works;
}

static bool try_perf(void)
{
    long descriptor = sb_open_stack_event(0);
    long copy = syscall(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, 3);
    bool works = syscall(SYS_ioctl, copy, PERF_EVENT_IOC_ID, &(uint64_t){0}) == 0;
    syscall(SYS_ioctl, -1, PERF_EVENT_IOC_REFRESH, 1);
    syscall(SYS_ioctl, -1, PERF_EVENT_IOC_DISABLE, 0);
    syscall(SYS_close, copy);
    syscall(SYS_close, descriptor);
    return works;
}

bool sb_sampling_way_works(enum sb_sampling_way way)
{
    return way == SB_WAY_MEMORY ? try_memory() : way == SB_WAY_PROC ? try_proc() : try_perf();
}

struct trial {
    unsigned begun;
    unsigned survived;
};

/* The child has memory of its own: before Linux 5.16, its death would take all who share it. */
static bool try_in_child(volatile struct trial *trial)
{
    unsigned begun = trial->begun;
    long child = syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (child == 0) {
        syscall(SYS_prctl, PR_SET_DUMPABLE, 0, 0, 0, 0); /* so that it leaves no core */
        for (unsigned way = 1; way & SB_WAY_ALL; way <<= 1) {
            if (trial->begun & way)
                continue;
            trial->begun |= way;
            sb_sampling_way_works(way);
            trial->survived |= way;
        }
        syscall(SYS_exit_group, 0);
    }
    while (child > 0 && syscall(SYS_wait4, child, NULL, __WALL, NULL) < 0 && errno == EINTR)
        continue;
    return trial->begun != begun;
}

unsigned sb_harmless_sampling_ways(void)
{
    int mode = prctl(PR_GET_SECCOMP);
    if (mode == 0 || (mode < 0 && errno == EINVAL))
        return SB_WAY_ALL;
    struct trial *trial =
        mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        return 0;
    /* None of the program's handlers may run in the child. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (trial->begun != SB_WAY_ALL && try_in_child(trial))
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    unsigned survived = trial->survived;
    munmap(trial, sizeof *trial);
    return survived;
}
