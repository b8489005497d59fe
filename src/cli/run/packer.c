#include "cli/run/packer.h"

#include "cli/recorders.h"
#include "recording/budget.h"
#include "recording/format.h"
#include "recording/pack.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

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

int sb_watch_folder(const char *path)
{
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd >= 0 && inotify_add_watch(fd, path, IN_CREATE | IN_MOVED_TO) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

bool sb_pack_finished_segments(const char *path, int watch_fd, int urgent_fd)
{
    char events[4096];
    while (watch_fd >= 0 && read(watch_fd, events, sizeof events) > 0)
        continue;
    return pack_folder(path, false, urgent_fd) || is_readable(urgent_fd) || watch_fd < 0;
}

void sb_pack_remaining_segments(const char *path)
{
    pack_folder(path, true, -1);
}
