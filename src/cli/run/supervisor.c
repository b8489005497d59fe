#include "cli/run/supervisor.h"

#include "cli/run/given_command.h"
#include "cli/run/signal_sentinel.h"
#include "live/gpu_process_monitor.h"
#include "live/packer.h"
#include "support/clock.h"
#include "support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

sigset_t sb_signals_for_program(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGABRT, SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < SB_LENGTH(numbers); i++)
        sigaddset(&signals, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&signals, number);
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
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        /* Whoever kills `run` takes it for the program. */
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
            raise(SIGKILL);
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

static bool went_to_group(const struct signalfd_siginfo *info, struct sb_sentinel *sentinel)
{
    bool was_typed =
        info->ssi_code == SI_KERNEL && (info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT);
    return was_typed || sb_sentinel_also_got(sentinel, info);
}

/* `child` is 0 once it has ended: the Ctrl-C that did that must not end its report too. Returns
 * whether our group was interrupted. */
static bool pass_signals_on(int signal_fd, pid_t child, struct sb_sentinel *sentinel)
{
    bool was_interrupted = false;
    struct signalfd_siginfo info;
    while (read(signal_fd, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGCHLD)
            continue;
        bool is_for_group = went_to_group(&info, sentinel);
        was_interrupted |= is_for_group && info.ssi_signo == SIGINT;
        if (child && (pid_t)info.ssi_pid != child && !(is_for_group && getpgid(child) == getpgrp()))
            kill(child, (int)info.ssi_signo);
    }
    return was_interrupted;
}

static int wait_for(pid_t child, int signal_fd, struct sb_sentinel *sentinel,
                    struct sb_ending *ending)
{
    bool was_interrupted = false;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        poll(&(struct pollfd){signal_fd, POLLIN, 0}, 1, -1);
        was_interrupted |= pass_signals_on(signal_fd, child, sentinel);
    }
    *ending = (struct sb_ending){.pid = child, .status = status, .at_ns = sb_clock_now_ns()};
    was_interrupted |= pass_signals_on(signal_fd, 0, sentinel);
    ending->by_ctrl_c = was_interrupted && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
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
    if (signal_fd < 0)
        return sb_fail_to_start(command[0], errno, error);
    pid_t child = start(command, &original);
    /* A closed stderr or a size limit must not replace the program's exit code with our death. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int outcome = child;
    if (child < 0) {
        sb_fail_to_start(command[0], -child, error);
    } else {
        /* After the program, or it could vouch for a signal that came too early for that. */
        sigset_t signals = sb_signals_for_program();
        struct sb_sentinel sentinel = sb_sentinel_start(&signals, command);
        struct sb_packer packer = sb_packer_start(folder);
        pid_t monitor = sb_gpu_process_monitor_start(folder);
        outcome = wait_for(child, signal_fd, &sentinel, ending);
        sb_gpu_process_monitor_stop(monitor);
        sb_packer_stop(packer);
        pass_signals_on(signal_fd, 0, &sentinel);
        sb_sentinel_stop(&sentinel);
    }
    close(signal_fd);
    sigprocmask(SIG_SETMASK, &original.mask, NULL);
    return outcome;
}
