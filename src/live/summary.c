#include "live/summary.h"

#include "analysis/summaries/coverage.h"
#include "analysis/verdict/verdict.h"
#include "live/summary_file.h"
#include "recording/reader/reader.h"
#include "support/clock.h"
#include "support/times.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define OFFER_NAME ".stallblame-summary.lock"
#define REQUEST_NAME ".stallblame-summary.request"

#define ANSWER_WITHIN_NS (10 * SB_SECOND)
#define RETRY_MS 10

static int open_in(const char *folder, const char *name, int flags)
{
    char *path = sb_format("%s/%s", folder, name);
    int fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0600);
    free(path);
    return fd;
}

static void remove_in(const char *folder, const char *name)
{
    char *path = sb_format("%s/%s", folder, name);
    unlink(path);
    free(path);
}

int sb_summary_offer(const char *folder)
{
    int fd = open_in(folder, OFFER_NAME, O_RDWR | O_CREAT);
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

void sb_summary_withdraw(const char *folder, int offer_fd)
{
    if (offer_fd < 0)
        return;
    remove_in(folder, OFFER_NAME);
    remove_in(folder, REQUEST_NAME);
    close(offer_fd);
}

int sb_summary_take_request(const char *folder)
{
    int fd = open_in(folder, REQUEST_NAME, O_WRONLY);
    if (fd >= 0)
        remove_in(folder, REQUEST_NAME);
    return fd;
}

void sb_summary_answer(int request_fd)
{
    if (request_fd < 0)
        return;
    if (write(request_fd, "\n", 1) < 0)
        errno = 0; /* whoever asked gives up in time */
    close(request_fd);
}

static bool is_offered(const char *folder)
{
    int fd = open_in(folder, OFFER_NAME, O_RDONLY);
    if (fd < 0)
        return false;
    bool held = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    close(fd);
    return held;
}

/* Those who ask at the same time open the same file, and share the answer. */
static bool ask_for_update(const char *folder)
{
    int fd = is_offered(folder) ? open_in(folder, REQUEST_NAME, O_RDONLY | O_CREAT) : -1;
    if (fd < 0)
        return false;
    struct stat request = {0};
    uint64_t deadline_ns = sb_clock_now_ns() + ANSWER_WITHIN_NS;
    while (fstat(fd, &request) == 0 && !request.st_size && is_offered(folder) &&
           sb_clock_now_ns() < deadline_ns)
        usleep(RETRY_MS * 1000);
    close(fd);
    return request.st_size;
}

/* How much of a process's recording is later than the summary. */
static uint64_t unsummed_ns(const struct sb_result *summary, const struct sb_process_files *files)
{
    struct sb_reader *reader = NULL;
    struct sb_error ignored;
    if (sb_reader_open(files, &reader, &ignored) < 0)
        return 0;
    const struct sb_definitions *definitions = sb_reader_definitions(reader);
    const char *host = sb_string(definitions, definitions->process.host_string);
    uint64_t summed_ns = 0;
    SB_EACH (process, summary->processes)
        if (process->pid == definitions->process.pid && host && process->host &&
            strcmp(process->host, host) == 0)
            summed_ns = sb_max(summed_ns, process->wall_ns);
    uint64_t recorded_ns =
        sb_minus_or_zero(sb_last_recorded_ns(files), definitions->process.start_ns);
    sb_reader_close(reader);
    return sb_minus_or_zero(recorded_ns, summed_ns);
}

/* Whatever was under way when an old summary was saved is no hang, unless it had lasted. */
static void forget_passing_work(struct sb_result *summary)
{
    SB_EACH (wait, summary->waiting)
        if (wait->for_ns >= SB_SECOND)
            return;
    SB_EACH (work, summary->running)
        if (work->for_ns >= SB_SECOND)
            return;
    summary->waiting.count = summary->running.count = 0;
    sb_decide_verdict(summary);
}

int sb_summary_load(const char *folder, const struct sb_folder *listing, struct sb_result **out,
                    struct sb_error *error)
{
    bool is_fresh = ask_for_update(folder);
    int status = sb_summary_read(folder, listing, out, error);
    if (status || is_fresh)
        return status;
    uint64_t behind_ns = 0;
    SB_EACH (files, listing->processes)
        behind_ns = sb_max(behind_ns, unsummed_ns(*out, files));
    if (behind_ns) {
        sb_note_summary_behind(*out, behind_ns);
        forget_passing_work(*out);
    }
    return 0;
}
