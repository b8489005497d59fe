#include "sampler/task_files.h"

#include "core/base.h"
#include "sampler/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Threads beyond these go without. */
#define MOST_OPEN_FILES 96
#define ARGUMENT_COUNT 6
#define STATUS_BYTES 8192

enum kind {
    SYSCALL,
    STAT,
    SCHEDSTAT,
    STATUS,
    KIND_COUNT
};

static struct file {
    pid_t tid;
    enum kind kind;
    struct sb_descriptor descriptor;
} files[MOST_OPEN_FILES];

static bool is_available[KIND_COUNT];

static int open_file(pid_t tid, enum kind kind)
{
    static const char *const names[] = {"syscall", "stat", "schedstat", "status"};
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", tid, names[kind]);
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

static struct file *find_file(pid_t tid, enum kind kind)
{
    struct file *unused = NULL;
    for (struct file *file = files; file < files + MOST_OPEN_FILES; file++) {
        if (file->tid == tid && file->kind == kind && sb_descriptor_is_ours(&file->descriptor))
            return file;
        if (!unused && !file->descriptor.number)
            unused = file;
    }
    if (!unused || !sb_may_open_descriptor())
        return NULL;
    *unused = (struct file){.tid = tid, .kind = kind};
    if (sb_descriptor_keep(&unused->descriptor, open_file(tid, kind)))
        return unused;
    /* That thread may just have ended, so our own file decides whether to try again. */
    pid_t own_tid = (pid_t)syscall(SYS_gettid);
    struct sb_descriptor own = {0};
    is_available[kind] = sb_descriptor_keep(&own, open_file(own_tid, kind)) || errno == EMFILE;
    sb_descriptor_close(&own);
    return NULL;
}

static bool read_file(pid_t tid, enum kind kind, char *text, size_t capacity)
{
    struct file *file = is_available[kind] ? find_file(tid, kind) : NULL;
    long bytes = file ? syscall(SYS_pread64, file->descriptor.number, text, capacity - 1, 0) : 0;
    text[bytes > 0 ? bytes : 0] = '\0';
    return bytes > 0;
}

void sb_task_files_allow(bool is_allowed)
{
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        is_available[kind] = is_allowed;
}

void sb_task_files_close(pid_t tid)
{
    for (struct file *file = files; file < files + MOST_OPEN_FILES; file++)
        if (file->descriptor.number && (!tid || file->tid == tid))
            sb_descriptor_close(&file->descriptor);
}

static enum sb_blocked_on purpose_of(long call, const uintptr_t *arguments)
{
    static const long sleeps[] = {
        SYS_nanosleep,
        SYS_clock_nanosleep,
        SYS_rt_sigsuspend,
        SYS_rt_sigtimedwait,
#if defined(__x86_64__)
        SYS_pause,
#endif
    };
    static const long locks[] = {SYS_futex, SYS_wait4, SYS_waitid,    SYS_flock,
                                 SYS_fcntl, SYS_semop, SYS_semtimedop};
    static const long transfers[] = {
        -1 /* in no call: a page fault */,
        SYS_read,
        SYS_write,
        SYS_readv,
        SYS_writev,
        SYS_pread64,
        SYS_pwrite64,
        SYS_preadv,
        SYS_pwritev,
        SYS_preadv2,
        SYS_pwritev2,
        SYS_sendfile,
        SYS_splice,
        SYS_copy_file_range,
        SYS_openat,
        SYS_close,
        SYS_fsync,
        SYS_fdatasync,
        SYS_sync,
        SYS_syncfs,
        SYS_msync,
        SYS_sync_file_range,
        SYS_fallocate,
        SYS_ftruncate,
        SYS_fstat,
        SYS_newfstatat,
        SYS_getdents64,
        SYS_renameat,
        SYS_renameat2,
        SYS_unlinkat,
        SYS_mkdirat,
        SYS_faccessat,
        SYS_readlinkat,
        SYS_io_getevents,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_recvmmsg,
        SYS_sendto,
        SYS_sendmsg,
        SYS_sendmmsg,
        SYS_accept,
        SYS_accept4,
        SYS_connect,
        SYS_epoll_pwait,
#if defined(SYS_statx)
        SYS_statx,
#endif
#if defined(SYS_io_uring_enter)
        SYS_io_uring_enter,
#endif
#if defined(SYS_epoll_pwait2)
        SYS_epoll_pwait2,
#endif
#if defined(__x86_64__)
        SYS_open,
        SYS_stat,
        SYS_lstat,
        SYS_access,
        SYS_rename,
        SYS_unlink,
        SYS_mkdir,
        SYS_epoll_wait,
#endif
    };
    bool selects = call == SYS_pselect6;
    bool polls = call == SYS_ppoll;
#if defined(__x86_64__)
    selects |= call == SYS_select;
    polls |= call == SYS_poll;
#endif
    /* With no descriptors, these are how Python 3.10 and many others sleep. */
    if (selects || polls)
        return (uint32_t)arguments[polls] ? SB_BLOCKED_IO : SB_BLOCKED_SLEEP;
    for (size_t i = 0; i < SB_LENGTH(sleeps); i++)
        if (call == sleeps[i])
            return SB_BLOCKED_SLEEP;
    for (size_t i = 0; i < SB_LENGTH(locks); i++)
        if (call == locks[i])
            return SB_BLOCKED_LOCK;
    for (size_t i = 0; i < SB_LENGTH(transfers); i++)
        if (call == transfers[i])
            return SB_BLOCKED_IO;
    return SB_BLOCKED_UNKNOWN;
}

/* "running"; or the call's number, its arguments unless that is -1, and the two registers. */
static struct sb_task_state state_by_call(const char *text)
{
    if (*text == 'r')
        return (struct sb_task_state){.flags = SB_SAMPLE_RUNNABLE};
    char *rest = NULL;
    long call = strtol(text, &rest, 10);
    uintptr_t arguments[ARGUMENT_COUNT] = {0};
    for (size_t i = 0; call >= 0 && i < ARGUMENT_COUNT; i++)
        arguments[i] = strtoull(rest, &rest, 16);
    struct sb_task_state state = {
        .flags = SB_SAMPLE_BLOCKED,
        .blocked_on = purpose_of(call, arguments),
        .futex = call == SYS_futex ? arguments[0] : 0,
    };
    state.stack_pointer = strtoull(rest, &rest, 16);
    state.program_counter = strtoull(rest, &rest, 16);
    return state;
}

/* The state's letter follows the thread's name, which is in brackets. */
static struct sb_task_state state_by_letter(const char *text)
{
    const char *name_end = strrchr(text, ')');
    int letter = name_end && name_end[1] ? name_end[2] : 0;
    return (struct sb_task_state){
        .flags = letter == 'R'                    ? SB_SAMPLE_RUNNABLE
                 : letter == 'S' || letter == 'D' ? SB_SAMPLE_BLOCKED
                                                  : 0,
        .blocked_on = letter == 'D' ? SB_BLOCKED_IO : SB_BLOCKED_UNKNOWN,
    };
}

struct sb_task_state sb_task_state(pid_t tid)
{
    char text[256];
    if (read_file(tid, SYSCALL, text, sizeof text))
        return state_by_call(text);
    read_file(tid, STAT, text, sizeof text);
    return state_by_letter(text);
}

/* A kernel that keeps no such figures gives zeros, even for the count of turns on a core. */
bool sb_task_run_delay(pid_t tid, uint64_t *ns)
{
    char text[96];
    read_file(tid, SCHEDSTAT, text, sizeof text);
    char *rest = text + strcspn(text, " ");
    *ns = strtoull(rest, &rest, 10);
    return strtoull(rest, NULL, 10);
}

unsigned sb_task_filter_count(pid_t tid)
{
    static const char label[] = "\nSeccomp_filters:";
    static char text[STATUS_BYTES];
    read_file(tid, STATUS, text, sizeof text);
    const char *found = strstr(text, label);
    return found ? (unsigned)strtoul(found + strlen(label), NULL, 10) : 0;
}
