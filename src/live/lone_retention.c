#include "live/lone_retention.h"

#include "live/packer.h"
#include "live/retained.h"
#include "recording/reader/recorders.h"
#include "recording/retention_files.h"
#include "support/clock.h"
#include "support/text.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* It has its program's signals blocked, and so far shares that program's cores. */
static void settle_in(void)
{
    prctl(PR_SET_NAME, "stallblame-keep");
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

/* Looking for the end means reading a segment, so it waits until the totals are wanted anyway. */
static bool has_ended(const struct sb_retained *process, pid_t pid)
{
    bool wants_totals =
        sb_clock_now_ns() >= process->totals_due_ns || sb_totals_are_awaited(process->files.prefix);
    return sb_pid_is_gone(pid) || (wants_totals && sb_recorder_has_finished(&process->files));
}

/* Packing has a process of its own, so that a slow analysis does not hold it up. */
static void replace_packer(struct sb_packer *packer, const struct sb_retained *process)
{
    if (packer->pid > 0)
        close(packer->socket);
    *packer =
        sb_packer_start_for(&process->files, sb_retention_pause_ns(process->setting->max_bytes));
}

static void follow(struct sb_retained *process, pid_t pid, struct sb_packer *packer)
{
    uint64_t busy_pause_ns = sb_retention_pause_ns(process->setting->max_bytes);
    for (uint64_t pause_ns = 0;;) {
        if (pause_for(pause_ns))
            process->totals_due_ns = 0;
        if (packer->pid <= 0 || waitpid(packer->pid, NULL, WNOHANG))
            replace_packer(packer, process);
        sb_retained_look(process);
        bool advanced = sb_retained_analyse(process);
        if (sb_retained_is_behind(process))
            pause_ns = 0;
        else if (has_ended(process, pid))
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
    settle_in();
    sb_totals_answer(files->prefix); /* one that was killed may have left a request half done */
    char *folder =
        sb_format("%.*s.", (int)(sb_file_name(files->prefix) - files->prefix), files->prefix);
    struct sb_analysis_options options = {.folders = &folder, .folder_count = 1};
    struct sb_retention_setting setting = {folder, max_bytes, sb_analysis_open(&options)};
    struct sb_retained process = sb_retained_open(&setting, files->prefix, files->segment_count);
    process.claim = claim;
    struct sb_packer packer = {0};
    follow(&process, pid, &packer);
    sb_packer_stop(packer);
    sb_retained_finish(&process, NULL);
    free(process.files.prefix);
    sb_analysis_close(setting.analysis);
    free(folder);
}
