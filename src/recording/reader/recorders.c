#include "recording/reader/recorders.h"

#include "recording/packing/pack.h"
#include "recording/reader/reader.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pid_t sb_recorder_local_pid(const struct sb_process_files *files)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const char *name = basename(files->prefix);
    size_t host_length = strlen(host);
    if (strncmp(name, host, host_length) != 0 || name[host_length] != '-')
        return 0;
    /* Only the random part may follow the pid, or host "n" would claim the files of "n-1". */
    char *end = NULL;
    long pid = strtol(name + host_length + 1, &end, 10);
    return pid > 0 && pid <= INT_MAX && *end == '-' && !strchr(end + 1, '-') ? (pid_t)pid : 0;
}

/* A zombie with other threads is only a main thread that has exited. */
static bool is_zombie(pid_t pid)
{
    char *path = sb_format("/proc/%d/status", (int)pid);
    FILE *status = fopen(path, "re");
    free(path);
    if (!status)
        return false;
    char line[256];
    char state = 0;
    int threads = 0;
    while (fgets(line, sizeof line, status))
        if (sscanf(line, "State: %c", &state) != 1)
            sscanf(line, "Threads: %d", &threads);
    fclose(status);
    return state == 'Z' && threads <= 1;
}

bool sb_pid_is_gone(pid_t pid)
{
    return (kill(pid, 0) < 0 && errno == ESRCH) || is_zombie(pid);
}

bool sb_recorder_is_gone(const struct sb_process_files *files)
{
    pid_t pid = sb_recorder_local_pid(files);
    return pid && sb_pid_is_gone(pid);
}

bool sb_recorder_has_finished(const struct sb_process_files *files)
{
    if (sb_recorder_is_gone(files))
        return true;
    char *last = sb_unpacked_segment_path(files, files->segment_count - 1);
    bool ended = sb_segment_has_end_record(last);
    free(last);
    return ended;
}

int32_t sb_recorder_rank(const struct sb_process_files *files, uint32_t *world_size)
{
    struct sb_reader *reader = NULL;
    struct sb_error ignored;
    if (sb_reader_open(files, &reader, &ignored) < 0)
        return -1;
    struct sb_process_record process = sb_reader_definitions(reader)->process;
    sb_reader_close(reader);
    if (world_size)
        *world_size = process.world_size;
    return process.rank;
}

char *sb_unpacked_segment_path(const struct sb_process_files *files, uint32_t sequence)
{
    return sb_segment_path(files->prefix, sequence, SB_SEGMENT_SUFFIX);
}
