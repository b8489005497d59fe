#include "live/packer.h"

#include "recording/budget.h"
#include "recording/format.h"
#include "recording/packing/pack.h"
#include "recording/reader/recorders.h"
#include "support/times.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define RETRY_MS 1000

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static bool is_unpacked(const struct sb_process_files *files, uint32_t sequence)
{
    char *path = sb_unpacked_segment_path(files, sequence);
    bool present = access(path, F_OK) == 0;
    free(path);
    return present;
}

static int pack_segment(const struct sb_process_files *files, uint32_t sequence, bool gone)
{
    char *path = sb_unpacked_segment_path(files, sequence);
    int64_t freed_bytes = 0;
    int status = sb_pack_segment(path, gone, &freed_bytes);
    if (status == 0 && !gone)
        sb_freed_add(files->prefix, SB_FREED_BY_PACKING, freed_bytes);
    free(path);
    return status;
}

/* Packs those below `end`. A segment that cannot be packed is as readable as before, so no failure
 * is an error. Returns whether one was still being written. */
static bool pack_process(const struct sb_process_files *files, uint32_t end, bool gone,
                         int urgent_fd)
{
    /* Packing goes in order, so a long job's packed past need not be visited. */
    uint32_t sequence = end;
    while (sequence > 0 && is_unpacked(files, sequence - 1))
        sequence--;
    int status = 0;
    for (; status == 0 && sequence < end && !is_readable(urgent_fd); sequence++)
        status = pack_segment(files, sequence, gone);
    if (gone) {
        char *path = sb_format("%s" SB_FREED_SUFFIX, files->prefix);
        unlink(path);
        free(path);
    }
    return status == -EAGAIN;
}

static bool pack_folder(const char *path, bool with_last, int urgent_fd)
{
    struct sb_folder folder = {0};
    struct sb_error ignored;
    bool unfinished = false;
    sb_folder_list(path, &folder, &ignored);
    SB_EACH (files, folder.processes) {
        /* A network file system may not yet show all that another host has stored. */
        if (!sb_recorder_local_pid(files))
            continue;
        bool gone = with_last && sb_recorder_is_gone(files);
        unfinished |= pack_process(files, files->segment_count - !gone, gone, urgent_fd);
    }
    sb_folder_free(&folder);
    return unfinished;
}

static int watch_folder(const char *path)
{
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd >= 0 && inotify_add_watch(fd, path, IN_CREATE | IN_MOVED_TO) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static void pack_until_stopped(const char *path, int stop_fd)
{
    int watch_fd = watch_folder(path);
    while (!is_readable(stop_fd)) {
        char events[4096];
        while (watch_fd >= 0 && read(watch_fd, events, sizeof events) > 0)
            continue;
        bool retry = pack_folder(path, false, stop_fd) || watch_fd < 0;
        struct pollfd sources[] = {{stop_fd, POLLIN, 0}, {watch_fd, POLLIN, 0}};
        poll(sources, SB_LENGTH(sources), retry ? RETRY_MS : -1);
    }
}

/* A folder may have the files of thousands, so it is neither watched nor listed. */
static void pack_one_until_stopped(struct sb_process_files files, int pause_ms, int stop_fd)
{
    do {
        sb_count_new_segments(&files);
        pack_process(&files, files.segment_count - 1, false, stop_fd);
    } while (poll(&(struct pollfd){stop_fd, POLLIN, 0}, 1, pause_ms) <= 0);
}

/* In the child, its pid is 0 and its socket tells it to stop. */
static struct sb_packer fork_packer(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return (struct sb_packer){.pid = -1};
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_NAME, "stallblame-pack");
        close(ends[0]);
        return (struct sb_packer){0, ends[1]};
    }
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    return (struct sb_packer){pid, ends[0]};
}

struct sb_packer sb_packer_start(const char *path)
{
    struct sb_packer packer = fork_packer();
    if (packer.pid)
        return packer;
    pack_until_stopped(path, packer.socket);
    _exit(0);
}

struct sb_packer sb_packer_start_for(const struct sb_process_files *files, uint64_t pause_ns)
{
    struct sb_packer packer = fork_packer();
    if (packer.pid)
        return packer;
    pack_one_until_stopped(*files, (int)(pause_ns / SB_MS), packer.socket);
    _exit(0);
}

void sb_packer_stop(struct sb_packer packer)
{
    if (packer.pid <= 0)
        return;
    shutdown(packer.socket, SHUT_RDWR); /* later children have it open too */
    close(packer.socket);
    waitpid(packer.pid, NULL, 0);
}

void sb_pack_remaining_segments(const char *path)
{
    pack_folder(path, true, -1);
}
