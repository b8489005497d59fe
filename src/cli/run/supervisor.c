#include "cli/run/supervisor.h"

#include "cli/run/census_taker.h"
#include "cli/run/given_command.h"
#include "cli/run/packer.h"
#include "support/clock.h"
#include "support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define PACK_RETRY_MS 1000

sigset_t sb_signals_for_program(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < SB_LENGTH(numbers); i++)
        sigaddset(&signals, numbers[i]);
    return signals;
}

/* As we were started, which is how the program must be. */
struct signal_state {
    sigset_t mask;
    struct sigaction child_action;
};

static int take_signals(struct signal_state *original)
{
    sigset_t taken = sb_signals_for_program();
    sigaddset(&taken, SIGCHLD);
    sigprocmask(SIG_BLOCK, &taken, &original->mask);
    /* While SIGCHLD is ignored, the kernel discards the child's exit status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original->child_action);
    return signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void restore_signals(const struct signal_state *original)
{
    sigaction(SIGCHLD, &original->child_action, NULL);
    sigprocmask(SIG_SETMASK, &original->mask, NULL);
}

/* Returns the child's pid, or a negative errno. */
static pid_t start(char **command, const struct signal_state *original)
{
    int failure_pipe[2];
    if (pipe2(failure_pipe, O_CLOEXEC) < 0)
        return -errno;
    pid_t child = fork();
    if (child == 0) {
        restore_signals(original);
        execvp(command[0], command);
        int code = errno;
        _exit(write(failure_pipe[1], &code, sizeof code) < 0 ? 126 : 127);
    }
    int code = child < 0 ? errno : 0;
    close(failure_pipe[1]);
    if (child > 0 && read(failure_pipe[0], &code, sizeof code) > 0)
        waitpid(child, NULL, 0);
    close(failure_pipe[0]);
    return code ? -code : child;
}

static bool child_has_it_already(const struct signalfd_siginfo *info, pid_t child)
{
    if (info->ssi_code != SI_KERNEL)
        return (pid_t)info->ssi_pid == child;
    /* A terminal signals its whole foreground group, but tells only the leader of a hang-up. */
    if (info->ssi_signo == SIGHUP && getsid(0) == getpid())
        return false;
    return getpgid(child) == getpgrp();
}

static void pass_signals_on(int signal_fd, pid_t child)
{
    struct signalfd_siginfo info;
    while (read(signal_fd, &info, sizeof info) == sizeof info)
        if (info.ssi_signo != SIGCHLD && !child_has_it_already(&info, child))
            kill(child, (int)info.ssi_signo);
}

static int wait_and_pack(pid_t child, int signal_fd, const char *folder, struct sb_ending *ending)
{
    pid_t census_taker = sb_start_census_taker(folder);
    int watch_fd = sb_watch_folder(folder);
    int status = 0;
    do {
        bool retry = sb_pack_finished_segments(folder, watch_fd, signal_fd);
        struct pollfd sources[] = {{signal_fd, POLLIN, 0}, {watch_fd, POLLIN, 0}};
        poll(sources, SB_LENGTH(sources), retry ? PACK_RETRY_MS : -1);
        pass_signals_on(signal_fd, child);
    } while (waitpid(child, &status, WNOHANG) == 0);
    *ending = (struct sb_ending){child, status, sb_clock_now_ns()};
    sb_stop_census_taker(census_taker);
    if (watch_fd >= 0)
        close(watch_fd);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* The Ctrl-C that ended the program must not end its report too. A later one may. */
static void discard_signals(int signal_fd)
{
    struct signalfd_siginfo info;
    while (read(signal_fd, &info, sizeof info) > 0)
        continue;
}

int sb_fail_to_start(const char *program, int code, struct sb_error *error)
{
    if (code != ENOENT)
        return sb_fail(error, code, "cannot run %s: %s", sb_shown_word(program).text,
                       strerror(code));
    if (access(program, F_OK) < 0)
        return sb_fail(error, code, "cannot run %s: no such command", sb_shown_word(program).text);
    if (strchr(program, '/'))
        return sb_fail(error, code, "cannot run %s: its interpreter is missing", program);
    return sb_fail(error, code, "cannot run %s: no such command; try ./%s", program, program);
}

int sb_supervise(char **command, const char *folder, struct sb_ending *ending,
                 struct sb_error *error)
{
    struct signal_state original;
    int signal_fd = take_signals(&original);
    pid_t child = signal_fd < 0 ? -errno : start(command, &original);
    /* A closed stderr or a size limit must not replace the program's exit code with our death. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int outcome = child < 0 ? sb_fail_to_start(command[0], -child, error)
                            : wait_and_pack(child, signal_fd, folder, ending);
    if (signal_fd >= 0) {
        discard_signals(signal_fd);
        close(signal_fd);
    }
    restore_signals(&original);
    return outcome;
}
