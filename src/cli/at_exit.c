/* stallblame at-exit DIR PID [quiet]: the shim runs this as a process exits under a bare preload.
 * It reports on the job of PID, which is that process or one that left the report to it. */
#include "cli/commands.h"
#include "cli/common/input.h"
#include "cli/common/messages.h"
#include "cli/common/output.h"
#include "cli/common/saved_report.h"
#include "recording/reader/jobs.h"
#include "recording/reader/recorders.h"
#include "support/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Ranks mostly end together. One that does not must not hold up the job's exit. */
#define WAIT_FOR_RANKS_NS (3 * SB_SECOND)
#define WAIT_FOR_LOCK_NS (10 * SB_SECOND)
#define RETRY_MS 20

static int32_t own_rank(const struct sb_folder *folder, pid_t pid, uint32_t *world_size)
{
    SB_EACH (files, folder->processes)
        if (sb_recorder_local_pid(files) == pid)
            return sb_recorder_rank(files, world_size);
    return -1;
}

/* A rank's children inherit its rank, so several processes can be the one that speaks. */
static bool another_will_speak(const struct sb_folder *folder, int32_t rank)
{
    SB_EACH (files, folder->processes) {
        pid_t other = sb_recorder_local_pid(files);
        if (other && other != getppid() && !sb_recorder_has_finished(files) &&
            (rank < 0 ? sb_recorder_rank(files, NULL) <= 0 : sb_recorder_rank(files, NULL) == rank))
            return true;
    }
    return false;
}

static bool ranks_have_finished(const char *path, pid_t pid, uint32_t world_size,
                                uint64_t deadline_ns)
{
    struct sb_folder folder = {0};
    struct sb_error ignored;
    sb_folder_list(path, &folder, &ignored);
    sb_keep_job_of(&folder, pid);
    bool finished = folder.processes.count >= world_size;
    SB_EACH (files, folder.processes) {
        /* A launcher that used CUDA has no rank, and outlives them all. */
        finished = finished && sb_clock_now_ns() < deadline_ns &&
                   (sb_recorder_local_pid(files) == pid || sb_recorder_has_finished(files) ||
                    sb_recorder_rank(files, NULL) < 0);
    }
    sb_folder_free(&folder);
    return finished;
}

static void wait_for_ranks(const char *path, pid_t pid, uint32_t world_size)
{
    uint64_t deadline_ns = sb_clock_now_ns() + WAIT_FOR_RANKS_NS;
    while (!ranks_have_finished(path, pid, world_size, deadline_ns) &&
           sb_clock_now_ns() < deadline_ns)
        usleep(RETRY_MS * 1000);
}

/* Held until this command exits. Without the lock, the worst outcome is a repeated report. */
static void take_turn(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t deadline_ns = sb_clock_now_ns() + WAIT_FOR_LOCK_NS;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
           sb_clock_now_ns() < deadline_ns)
        usleep(RETRY_MS * 1000);
}

static int speak(char *path, pid_t pid, bool for_job)
{
    struct sb_result *result = NULL;
    struct sb_error error;
    take_turn(path);
    struct sb_folder folder = {0};
    sb_folder_list(path, &folder, &error);
    struct sb_job_choice job = sb_keep_job_of(&folder, pid);
    sb_folder_free(&folder);
    if (sb_analyse_folders(&path, 1, &(struct sb_analysis_options){.job = job.number}, &result,
                           &error) < 0)
        return sb_refuse("%s", error.message);
    if (sb_announce_latest_report(result, path, job.id)) {
        char *word = sb_shell_word(path);
        if (for_job)
            sb_say("once every rank has ended, run: stallblame report %s", word);
        free(word);
    }
    sb_result_free(result);
    return SB_EXIT_DONE;
}

int sb_at_exit_command(int argc, char **argv)
{
    char *end = NULL;
    pid_t pid = argc == 3 || argc == 4 ? (pid_t)strtol(argv[2], &end, 10) : 0;
    if (pid <= 0 || *end)
        return sb_refuse("at-exit needs a folder and a pid");
    if (argc == 4 && !freopen("/dev/null", "w", stderr))
        return SB_EXIT_DONE;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct sb_folder folder = {0};
    struct sb_error error;
    int status = sb_folder_list(argv[1], &folder, &error);
    sb_keep_job_of(&folder, pid);
    uint32_t world_size = 0;
    int32_t rank = own_rank(&folder, pid, &world_size);
    bool silent = another_will_speak(&folder, rank);
    sb_folder_free(&folder);
    if (status < 0)
        return sb_refuse("%s", error.message);
    if (silent)
        return SB_EXIT_DONE;
    if (rank >= 0)
        wait_for_ranks(argv[1], pid, world_size);
    return speak(argv[1], pid, rank >= 0);
}
