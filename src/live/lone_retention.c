#include "live/lone_retention.h"

#include "live/packer.h"
#include "live/retained.h"
#include "recording/reader/recorders.h"
#include "recording/retention_files.h"
#include "support/clock.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_NAME "stallblame-keep"
#define STANDBY_NAME "stallblame-copy"

/* A fault of our own would meet each standby in turn. */
#define MOST_TAKEOVERS 8

/* Once detail is dropped, no new process could work the totals out again. So a copy of this one,
 * made at each drop, sleeps on a pipe and takes over if that closes. */
struct standby {
    pid_t pid;
    int pipe;
    uint32_t dropped; /* when it was made */
    unsigned takeovers;
};

/* A process's auxiliary vector holds addresses that differ after each exec. */
struct image {
    ssize_t length;
    char auxiliary_vector[1024];
};

struct keeper {
    struct sb_retained process;
    pid_t pid;               /* of that process */
    struct sb_packer packer; /* apart, so that a slow analysis does not hold packing up */
    struct standby standby;
    struct image image;
};

/* It has its program's signals blocked, and so far shares that program's cores. */
static void settle_in(void)
{
    prctl(PR_SET_NAME, OWN_NAME);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
}

/* A scheduler that cancels a job signals all its processes, and soon kills those that are left.
 * Returns whether such a signal came. */
static bool pause_for(uint64_t ns)
{
    sigset_t warnings;
    sigemptyset(&warnings);
    sigaddset(&warnings, SIGTERM);
    sigaddset(&warnings, SIGINT);
    sigaddset(&warnings, SIGHUP);
    struct timespec time = {(time_t)(ns / SB_SECOND), (long)(ns % SB_SECOND)};
    return sigtimedwait(&warnings, NULL, &time) > 0;
}

static struct image image_of(pid_t pid)
{
    struct image image = {0};
    char *path = sb_format("/proc/%d/auxv", (int)pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (file >= 0) {
        image.length = read(file, image.auxiliary_vector, sizeof image.auxiliary_vector);
        close(file);
    }
    return image;
}

static bool has_called_exec(const struct keeper *keeper)
{
    struct image now = image_of(keeper->pid);
    return now.length > 0 && keeper->image.length > 0 &&
           memcmp(now.auxiliary_vector, keeper->image.auxiliary_vector,
                  sizeof now.auxiliary_vector) != 0;
}

/* Looking for the end means reading a segment, so it waits until the totals are wanted anyway. */
static bool has_ended(const struct keeper *keeper)
{
    const struct sb_retained *process = &keeper->process;
    bool wants_totals =
        sb_clock_now_ns() >= process->totals_due_ns || sb_totals_are_awaited(process->files.prefix);
    return sb_pid_is_gone(keeper->pid) || has_called_exec(keeper) ||
           (wants_totals && sb_recorder_has_finished(&process->files));
}

static bool is_running(pid_t child)
{
    siginfo_t info = {0};
    return child > 0 && waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           !info.si_pid;
}

static void keep_packer(struct keeper *keeper)
{
    if (is_running(keeper->packer.pid))
        return;
    sb_packer_stop(keeper->packer);
    keeper->packer = sb_packer_start_for(&keeper->process.files,
                                         sb_retention_pause_ns(keeper->process.setting->max_bytes));
}

static void dismiss(struct standby *standby)
{
    if (standby->pid <= 0)
        return;
    kill(standby->pid, SIGKILL);
    waitpid(standby->pid, NULL, 0);
    close(standby->pipe);
    standby->pid = 0;
}

/* Returns only if the original has died. */
static void stand_by(struct keeper *keeper, int pipe)
{
    prctl(PR_SET_NAME, STANDBY_NAME);
    if (keeper->packer.pid > 0)
        close(keeper->packer.socket);
    keeper->packer.pid = 0;
    TEMP_FAILURE_RETRY(read(pipe, &(char){0}, 1));
    close(pipe);
    prctl(PR_SET_NAME, OWN_NAME);
    keeper->standby.takeovers++;
    sb_retained_take_over(&keeper->process);
}

static void keep_standby(struct keeper *keeper)
{
    struct standby *standby = &keeper->standby;
    if (!keeper->process.dropped || standby->takeovers == MOST_TAKEOVERS ||
        (standby->dropped == keeper->process.dropped && is_running(standby->pid)))
        return;
    dismiss(standby);
    int ends[2];
    if (pipe(ends) < 0)
        return;
    standby->dropped = keeper->process.dropped;
    standby->pid = fork();
    standby->pipe = ends[1];
    if (standby->pid <= 0)
        close(ends[1]);
    if (standby->pid == 0)
        stand_by(keeper, ends[0]);
    else
        close(ends[0]);
}

static void follow(struct keeper *keeper)
{
    struct sb_retained *process = &keeper->process;
    uint64_t busy_pause_ns = sb_retention_pause_ns(process->setting->max_bytes);
    for (uint64_t pause_ns = 0;;) {
        if (pause_for(pause_ns))
            process->totals_due_ns = 0;
        keep_standby(keeper);
        keep_packer(keeper);
        sb_retained_look(process);
        bool advanced = sb_retained_analyse(process);
        if (sb_retained_is_behind(process))
            pause_ns = 0;
        else if (has_ended(keeper))
            return;
        else
            pause_ns = sb_clamp(advanced ? 0 : pause_ns + pause_ns / 4, busy_pause_ns,
                                SB_LONGEST_RETENTION_PAUSE_NS);
        sb_retained_tend(process);
    }
}

void sb_retain_alone(const struct sb_process_files *files, pid_t pid, uint64_t max_bytes)
{
    int claim = sb_claim_take(files->prefix);
    if (claim < 0)
        return;
    struct image image = image_of(pid);
    settle_in();
    char *folder =
        sb_format("%.*s.", (int)(sb_file_name(files->prefix) - files->prefix), files->prefix);
    struct sb_analysis_options options = {.folders = &folder, .folder_count = 1};
    struct sb_retention_setting setting = {folder, max_bytes, sb_analysis_open(&options)};
    struct keeper keeper = {sb_retained_open(&setting, files->prefix, files->segment_count),
                            .pid = pid, .image = image};
    keeper.process.claim = claim;
    sb_retained_take_over(&keeper.process);
    follow(&keeper);
    dismiss(&keeper.standby);
    sb_packer_stop(keeper.packer);
    sb_retained_finish(&keeper.process, NULL);
    free(keeper.process.files.prefix);
    sb_analysis_close(setting.analysis);
    free(folder);
}
