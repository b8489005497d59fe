#include "cli/gather/launcher.h"

#include "cli/run/supervisor.h"
#include "support/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* For the launcher to end its tasks, before it is killed. */
#define GRACE_NS (5 * SB_SECOND)
#define LOOK_EVERY_MS 50

static volatile sig_atomic_t is_interrupted;

static void take_interruption(int number)
{
    (void)number;
    is_interrupted = true;
}

/* Without input, which a launcher would take from the script that runs us. */
static int start(char *const *command, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int code = posix_spawnp(pid, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* Returns whether there was any. At the pipe's end, it is no longer looked at. */
static bool take_output(struct pollfd *output, int within_ms, struct sb_answers *answers)
{
    static char block[64U << 10];
    if (poll(output, 1, within_ms) <= 0)
        return false;
    ssize_t got = read(output->fd, block, sizeof block);
    if (got > 0)
        sb_answers_take(answers, block, (size_t)got);
    else if (got == 0 || errno != EINTR)
        output->fd = -1;
    return got > 0;
}

/* Its end counts, and not the pipe's, which something that it left behind may hold. */
static struct sb_launch_outcome follow(pid_t pid, int descriptor, uint64_t deadline_ns,
                                       struct sb_answers *answers)
{
    struct sb_launch_outcome outcome = {0};
    struct pollfd output = {descriptor, POLLIN, 0};
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        take_output(&output, output.fd < 0 ? 1 : LOOK_EVERY_MS, answers);
        if (sb_clock_now_ns() < deadline_ns && (!is_interrupted || outcome.was_stopped))
            continue;
        kill(pid, outcome.was_stopped ? SIGKILL : SIGTERM);
        outcome.was_stopped = true;
        deadline_ns = sb_clock_now_ns() + GRACE_NS;
    }
    deadline_ns = sb_clock_now_ns() + GRACE_NS;
    while (take_output(&output, 0, answers) && sb_clock_now_ns() < deadline_ns)
        continue;
    outcome.was_stopped |= is_interrupted;
    outcome.exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return outcome;
}

int sb_run_launcher(char *const *command, uint64_t timeout_ns, struct sb_answers *answers,
                    struct sb_launch_outcome *out, struct sb_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return sb_fail_to_start(command[0], errno, error);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    pid_t pid = 0;
    int code = start(command, ends[1], &pid);
    signal(SIGXFSZ, SIG_IGN);
    close(ends[1]);
    if (code == 0) {
        struct sigaction before;
        sigaction(SIGINT, &(struct sigaction){.sa_handler = take_interruption}, &before);
        *out =
            follow(pid, ends[0], timeout_ns ? sb_clock_now_ns() + timeout_ns : SB_NEVER, answers);
        sigaction(SIGINT, &before, NULL);
    }
    close(ends[0]);
    return code ? sb_fail_to_start(command[0], code, error) : 0;
}
