#include "cli/run/metrics_process.h"

#include "cli/common/messages.h"
#include "cli/run/metrics_file.h"
#include "support/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_INTERVAL_NS (SB_SECOND / 2)

/* One that no scheduler sends to a whole job as a warning, which the program would survive. */
#define STOP_SIGNAL SIGVTALRM

static _Noreturn void keep_fresh(const char *path, const struct sb_analysis_options *options)
{
    signal(STOP_SIGNAL, SIG_DFL);
    sb_metrics_file_remove_on(STOP_SIGNAL, path);
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, STOP_SIGNAL);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    bool has_warned = false;
    for (uint64_t interval_ns = FIRST_INTERVAL_NS;;) {
        uint64_t began_ns = sb_clock_now_ns();
        struct sb_snapshot snapshot;
        struct sb_error error;
        int status = sb_take_snapshot(options, SB_SNAPSHOT_RUNNING, &snapshot, &error);
        status = status ? status : sb_metrics_file_update(path, &snapshot, &error);
        if (status < 0 && !has_warned)
            sb_say("warning: the metrics are not up to date: %s", error.message);
        has_warned = status < 0;
        sb_result_free(snapshot.result);
        poll(NULL, 0, sb_ms_until(began_ns + sb_period_after_work(began_ns, interval_ns)));
        interval_ns = sb_min(2 * interval_ns, SB_METRICS_INTERVAL_NS);
    }
}

pid_t sb_metrics_process_start(const char *path, char *folder,
                               const struct sb_analysis_options *asked)
{
    if (!path)
        return 0;
    pid_t parent = getpid();
    /* Before the fork, so that the child cannot miss an early stop. */
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGTSTP);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t child = fork();
    if (child == 0) {
        struct sb_seek_cache seek_cache = {0};
        if (prctl(PR_SET_PDEATHSIG, STOP_SIGNAL) == 0 && getppid() == parent)
            keep_fresh(path, &(struct sb_analysis_options){.symbols = asked->symbols,
                                                           .step = asked->step,
                                                           .folders = &folder,
                                                           .folder_count = 1,
                                                           .last_ns = SB_METRICS_LAST_NS,
                                                           .seek_cache = &seek_cache});
        unlink(path);
        _exit(0);
    }
    if (child < 0) {
        sb_say("--metrics is ignored: cannot fork: %s", strerror(errno));
        unlink(path);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child < 0 ? 0 : child;
}

void sb_metrics_process_stop(pid_t child)
{
    if (child > 0 && kill(child, STOP_SIGNAL) == 0)
        waitpid(child, NULL, 0);
}
