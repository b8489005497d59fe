#include "cli/run/signal_sentinel.h"

#include "support/clock.h"
#include "support/times.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME "sb-witness"

/* Slurm and systemd signal a job's processes one by one. */
#define SAME_SENDING_NS (100 * SB_MS)
/* After this, a signal that `run` never asked about was not sent to it. */
#define REMEMBERED_NS (5 * SB_SECOND)
#define ANSWER_WITHIN_MS 5000

struct sighting {
    uint32_t sender;
    uint64_t until_ns;
};

/* `pkill stallblame` and `pidof stallblame` miss the program, so they must miss this process too.
 * `pkill -f train.py` finds the program, so its words stay. */
static void drop_our_name(char *const *command)
{
    prctl(PR_SET_NAME, NAME);
    prctl(PR_SET_DUMPABLE, 0); /* hides the link to the executable */
    size_t bytes = (size_t)(command[0] - program_invocation_name) - 1;
    memset(program_invocation_name, ' ', bytes);
    memcpy(program_invocation_name, NAME, sb_min(bytes, strlen(NAME)));
}

static void take_sightings(int signal_fd, struct sighting sightings[NSIG])
{
    struct signalfd_siginfo info;
    while (read(signal_fd, &info, sizeof info) == sizeof info)
        sightings[info.ssi_signo] =
            (struct sighting){info.ssi_pid, sb_clock_now_ns() + REMEMBERED_NS};
}

static bool await_sighting(int signal_fd, struct sighting sightings[NSIG],
                           const struct signalfd_siginfo *asked)
{
    struct sighting *sighting = &sightings[asked->ssi_signo];
    uint64_t asked_ns = sb_clock_now_ns();
    for (bool may_come = true; may_come;) {
        may_come = sb_clock_now_ns() < asked_ns + SAME_SENDING_NS;
        take_sightings(signal_fd, sightings);
        if (sighting->sender == asked->ssi_pid && sighting->until_ns > asked_ns) {
            /* `timeout` signals its child and then its group, so the question may come twice. */
            sighting->until_ns = sb_clock_now_ns() + SAME_SENDING_NS;
            return true;
        }
        poll(&(struct pollfd){signal_fd, POLLIN, 0}, 1, sb_ms_until(asked_ns + SAME_SENDING_NS));
    }
    return false;
}

static void answer_questions(const sigset_t *signals, int socket)
{
    struct sighting sightings[NSIG] = {0};
    int signal_fd = signalfd(-1, signals, SFD_NONBLOCK);
    while (signal_fd >= 0) {
        struct pollfd sources[] = {{socket, POLLIN, 0}, {signal_fd, POLLIN, 0}};
        poll(sources, 2, -1);
        take_sightings(signal_fd, sightings);
        if (!sources[0].revents)
            continue;
        struct signalfd_siginfo asked;
        if (recv(socket, &asked, sizeof asked, 0) != sizeof asked)
            return;
        bool was_seen = await_sighting(signal_fd, sightings, &asked);
        send(socket, &was_seen, sizeof was_seen, MSG_NOSIGNAL);
    }
}

struct sb_sentinel sb_sentinel_start(const sigset_t *signals, char *const *command)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return (struct sb_sentinel){0};
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        drop_our_name(command);
        answer_questions(signals, ends[1]);
        _exit(0);
    }
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    return (struct sb_sentinel){pid, ends[0]};
}

bool sb_sentinel_also_got(struct sb_sentinel *sentinel, const struct signalfd_siginfo *info)
{
    bool was_seen = false;
    bool has_answered =
        sentinel->pid > 0 && send(sentinel->socket, info, sizeof *info, MSG_NOSIGNAL) > 0 &&
        poll(&(struct pollfd){sentinel->socket, POLLIN, 0}, 1, ANSWER_WITHIN_MS) > 0 &&
        recv(sentinel->socket, &was_seen, sizeof was_seen, 0) > 0;
    if (!has_answered) /* a late answer would be taken for that to the next question */
        sb_sentinel_stop(sentinel);
    return was_seen;
}

void sb_sentinel_stop(struct sb_sentinel *sentinel)
{
    if (sentinel->pid <= 0)
        return;
    close(sentinel->socket);
    kill(sentinel->pid, SIGKILL);
    waitpid(sentinel->pid, NULL, 0);
    sentinel->pid = 0;
}
