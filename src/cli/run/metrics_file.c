#include "cli/run/metrics_file.h"

#include "cli/common/formats.h"
#include "support/clock.h"
#include "support/text.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".prom"

int sb_metrics_file_check(const char *path, struct sb_error *error)
{
    const char *name = sb_file_name(path);
    const char *dot = strrchr(name, '.');
    if (!dot || dot == name || strcmp(dot, SUFFIX) != 0)
        return sb_fail(error, EINVAL,
                       "--metrics needs a file named NAME" SUFFIX
                       ", as the textfile collector reads no other, not '%s'",
                       path);
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return sb_fail(error, EINVAL, "--metrics replaces %s, which is not a plain file", path);
    return 0;
}

int sb_metrics_file_update(const char *path, const struct sb_snapshot *snapshot,
                           struct sb_error *error)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct sb_report_options options = {.written_unix_ns = sb_timespec_ns(now)};
    /* A signal in between would leave the next version's temporary file behind. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int status =
        sb_write_report(sb_report_openmetrics, snapshot->live_count ? snapshot->result : NULL,
                        options, path, error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

static const char *path_to_remove;

static void remove_and_end(int signal_number)
{
    unlink(path_to_remove);
    raise(signal_number);
    _exit(0);
}

void sb_metrics_file_remove_on(int signal_number, const char *path)
{
    struct sigaction action;
    if (sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        return;
    path_to_remove = path;
    action =
        (struct sigaction){.sa_handler = remove_and_end, .sa_flags = SA_RESETHAND | SA_NODEFER};
    sigaction(signal_number, &action, NULL);
}
