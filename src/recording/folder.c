#include "recording/folder.h"

#include "recording/budget.h"
#include "recording/format.h"
#include "recording/retention_files.h"
#include "support/files/own_file.h"
#include "support/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEQUENCE_MIN_DIGITS 6
#define SEQUENCE_MAX_DIGITS 9
#define RECENT_PROCESSES 32

/* Returns the length of the name up to its sequence number, or 0 if it is no segment's name. */
static size_t split_name(const char *name, uint32_t *sequence)
{
    size_t end = strlen(name);
    if (sb_ends_with(name, SB_PACKED_SUFFIX))
        end -= strlen(SB_PACKED_SUFFIX);
    else if (sb_ends_with(name, SB_SEGMENT_SUFFIX))
        end -= strlen(SB_SEGMENT_SUFFIX);
    else
        return 0;
    size_t start = end;
    while (start > 0 && isdigit((unsigned char)name[start - 1]))
        start--;
    size_t digits = end - start;
    if (start < 2 || name[start - 1] != '.' || digits < SEQUENCE_MIN_DIGITS ||
        digits > SEQUENCE_MAX_DIGITS)
        return 0;
    *sequence = (uint32_t)strtoul(name + start, NULL, 10);
    return start - 1;
}

static int by_prefix_then_latest(const void *left, const void *right)
{
    const struct sb_process_files *a = left;
    const struct sb_process_files *b = right;
    int order = strcmp(a->prefix, b->prefix);
    return order ? order
                 : (a->segment_count < b->segment_count) - (a->segment_count > b->segment_count);
}

/* A long job has thousands of segments for each of a few processes, and is listed often. */
static bool count_for_recent(struct sb_folder *folder, size_t folder_length, const char *name,
                             size_t length, uint32_t sequence)
{
    size_t count = folder->processes.count;
    for (size_t i = count > RECENT_PROCESSES ? count - RECENT_PROCESSES : 0; i < count; i++) {
        struct sb_process_files *files = &folder->processes.items[i];
        const char *known = files->prefix + folder_length + 1;
        if (strncmp(known, name, length) == 0 && !known[length]) {
            if (sequence >= files->segment_count)
                files->segment_count = sequence + 1;
            return true;
        }
    }
    return false;
}

int sb_folder_list(const char *path, struct sb_folder *out, struct sb_error *error)
{
    *out = (struct sb_folder){0};
    DIR *folder = opendir(path);
    if (!folder)
        return sb_fail(error, errno, "cannot read the recording %s: %s", path, strerror(errno));
    for (struct dirent *entry; (entry = readdir(folder));) {
        uint32_t sequence = 0;
        size_t length = split_name(entry->d_name, &sequence);
        if (length && !count_for_recent(out, strlen(path), entry->d_name, length, sequence))
            *SB_APPEND(out->processes) = (struct sb_process_files){
                .prefix = sb_format("%s/%.*s", path, (int)length, entry->d_name),
                .segment_count = sequence + 1,
            };
    }
    closedir(folder);

    SB_SORT(out->processes, by_prefix_then_latest);
    struct sb_process_files *items = out->processes.items;
    size_t kept = 0;
    for (size_t i = 0; i < out->processes.count; i++) {
        if (kept && strcmp(items[kept - 1].prefix, items[i].prefix) == 0)
            free(items[i].prefix);
        else
            items[kept++] = items[i];
    }
    out->processes.count = kept;
    return 0;
}

void sb_folder_free(struct sb_folder *folder)
{
    SB_EACH (process, folder->processes)
        free(process->prefix);
    free(folder->processes.items);
    *folder = (struct sb_folder){0};
}

bool sb_names_records(const char *path)
{
    return sb_ends_with(path, SB_SEGMENT_SUFFIX) || sb_ends_with(path, SB_PACKED_SUFFIX) ||
           sb_ends_with(path, SB_CHECKPOINT_SUFFIX) ||
           sb_ends_with(path, SB_PACKED_SUMMARY_SUFFIX) || sb_ends_with(path, SB_TOTALS_SUFFIX);
}

bool sb_is_part_of_recording(const char *path)
{
    const char *name = sb_file_name(path);
    if (!sb_is_name_for(name, SB_SUMMARY_NAME) && !sb_is_name_for(name, SB_SYMBOLS_NAME) &&
        !sb_is_name_for(name, SB_PLAIN_SYMBOLS_NAME) &&
        !sb_is_name_for(name, SB_GPU_PROCESSES_NAME))
        return sb_names_records(path);
    char *parent = sb_format("%.*s", (int)(name - path), path);
    struct sb_folder folder;
    struct sb_error error;
    bool holds_recording = sb_folder_list(parent, &folder, &error) == 0 && folder.processes.count;
    sb_folder_free(&folder);
    free(parent);
    return holds_recording;
}

char *sb_segment_path(const char *prefix, uint32_t sequence, const char *suffix)
{
    return sb_format("%s.%06u%s", prefix, sequence, suffix);
}

uint64_t sb_file_disk_bytes(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? sb_disk_bytes((uint64_t)status.st_size) : 0;
}

uint64_t sb_packed_bytes(const char *prefix, uint32_t sequence)
{
    char *path = sb_segment_path(prefix, sequence, SB_PACKED_SUFFIX);
    uint64_t bytes = sb_file_disk_bytes(path);
    free(path);
    return bytes;
}

/* In this order, as a packed segment is there before its original is removed. */
static bool has_segment(const char *prefix, uint32_t sequence)
{
    char *path = sb_segment_path(prefix, sequence, SB_SEGMENT_SUFFIX);
    bool is_there = access(path, F_OK) == 0 || sb_packed_bytes(prefix, sequence);
    free(path);
    return is_there;
}

void sb_count_new_segments(struct sb_process_files *files)
{
    while (has_segment(files->prefix, files->segment_count))
        files->segment_count++;
}

bool sb_has_checkpoint(const struct sb_process_files *files)
{
    char *path = sb_format("%s" SB_CHECKPOINT_SUFFIX, files->prefix);
    bool present = sb_file_disk_bytes(path);
    free(path);
    return present;
}
