#include "cli/doctor/probe.h"

#include "cli/common/messages.h"
#include "cli/common/preload.h"
#include "support/clock.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void become_probe(struct sb_probe_setting setting, int answer_fd)
{
    dup2(answer_fd, SB_PROBE_ANSWER_FD);
    fcntl(SB_PROBE_ANSWER_FD, F_SETFD, 0);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    setenv("STALLBLAME_REPORT", "0", 1);
    /* The user's own LD_PRELOAD may hold the shim, which must then leave no recording behind. */
    setenv("STALLBLAME_OUTPUT", setting.folder ? setting.folder : "/dev/null", 1);
    unsetenv("STALLBLAME_CUPTI");
    if (setting.cupti)
        setenv("STALLBLAME_CUPTI", "1", 1);
    if (setting.shim)
        sb_set_preload(setting.shim);
    execl("/proc/self/exe", "stallblame", "driver-probe", NULL);
    _exit(SB_EXIT_BAD_INPUT);
}

struct sb_probe sb_probe_driver(struct sb_probe_setting setting, uint64_t timeout_ns)
{
    struct sb_probe probe = {0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return probe;
    pid_t child = fork();
    if (child == 0)
        become_probe(setting, ends[1]);
    close(ends[1]);
    uint64_t deadline_ns = sb_clock_now_ns() + timeout_ns;
    for (struct sb_probe next; !probe.timed_out;) {
        struct pollfd source = {ends[0], POLLIN, 0};
        if (poll(&source, 1, sb_ms_until(deadline_ns)) <= 0)
            probe.timed_out = sb_clock_now_ns() >= deadline_ns;
        else if (read(ends[0], &next, sizeof next) == sizeof next)
            probe = next;
        else
            break;
    }
    close(ends[0]);
    if (child > 0) {
        kill(child, SIGKILL);
        /* A process that is stuck inside the kernel's driver does not die. */
        waitpid(child, NULL, probe.timed_out ? WNOHANG : 0);
    }
    return probe;
}
