#include "live/retention_process.h"

#include "live/packer.h"
#include "live/retained.h"
#include "live/retention.h"
#include "recording/reader/recorders.h"
#include "recording/retention_files.h"
#include "support/times.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static bool anyone_records(const struct sb_folder *listing)
{
    SB_EACH (files, listing->processes)
        if (sb_recorder_local_pid(files) && !sb_recorder_is_gone(files))
            return true;
    return false;
}

/* Returns true when the supervisor asks for the report, or false once it and the job are gone. */
static bool retain_until_end(struct sb_retention *retention, const struct sb_retention_task *task,
                             int socket)
{
    const char *folder = task->folder;
    uint64_t busy_pause_ns = sb_retention_pause_ns(task->max_bytes);
    uint64_t pause_ns = busy_pause_ns;
    struct sb_packer packer = {0}; /* the supervisor's ends with it */
    for (bool goes_on = true; goes_on;) {
        if (poll(&(struct pollfd){socket, POLLIN, 0}, 1, (int)(pause_ns / SB_MS)) > 0) {
            if (recv(socket, task->data, task->data_bytes, 0) == (ssize_t)task->data_bytes)
                return true;
            socket = -1;
        }
        bool is_orphan = socket < 0;
        if (is_orphan && packer.pid <= 0)
            packer = sb_packer_start(folder);
        struct sb_folder listing = {0};
        struct sb_error ignored;
        sb_folder_list(folder, &listing, &ignored);
        enum sb_retention_state state = sb_retention_step(retention, &listing);
        if (state == SB_RETENTION_BEHIND)
            pause_ns = 0;
        else if (state == SB_RETENTION_KEEPING_UP || is_orphan)
            pause_ns = busy_pause_ns;
        else
            pause_ns =
                sb_clamp(pause_ns + pause_ns / 4, busy_pause_ns, SB_LONGEST_RETENTION_PAUSE_NS);
        goes_on = !is_orphan || anyone_records(&listing);
        sb_folder_free(&listing);
    }
    sb_packer_stop(packer);
    return false;
}

static void drop_claim(const struct sb_retention_task *task, int claim)
{
    char name[PATH_MAX];
    sb_host_claim_name(task->folder, name);
    sb_claim_drop(name, claim);
}

static _Noreturn void serve(const struct sb_retention_task *task, int socket, int claim)
{
    prctl(PR_SET_NAME, "stallblame-fold");
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct sb_retention *retention = sb_retention_open(task->folder, task->max_bytes, task->wanted);
    bool is_asked = retain_until_end(retention, task, socket);
    /* From here on, a Ctrl-C that ends the supervisor is meant to end the report too. */
    if (is_asked)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct sb_result *result = sb_retention_finish(retention);
    if (!is_asked) {
        sb_pack_remaining_segments(task->folder);
        drop_claim(task, claim);
    }
    if (!is_asked || !result)
        _exit(0);
    task->announce(result, task->data);
    _exit(write(socket, "\n", 1) != 1);
}

struct sb_retention_process sb_retention_process_start(const struct sb_retention_task *task)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return (struct sb_retention_process){0};
    /* Both processes hold it, and so does the packer, which must not meet a second one. */
    char name[PATH_MAX];
    sb_host_claim_name(task->folder, name);
    int claim = sb_claim_take(name);
    sigset_t original;
    sigprocmask(SIG_BLOCK, &task->blocked_signals, &original);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        serve(task, ends[1], claim);
    }
    sigprocmask(SIG_SETMASK, &original, NULL);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        drop_claim(task, claim);
    }
    return (struct sb_retention_process){pid, ends[0], claim};
}

bool sb_retention_process_finish(struct sb_retention_process *process,
                                 const struct sb_retention_task *task)
{
    if (process->pid <= 0)
        return false;
    char answer = 0;
    ssize_t got = send(process->socket, task->data, task->data_bytes, MSG_NOSIGNAL);
    if (got > 0)
        got = TEMP_FAILURE_RETRY(read(process->socket, &answer, 1));
    close(process->socket);
    waitpid(process->pid, NULL, 0);
    drop_claim(task, process->claim);
    return got == 1;
}
