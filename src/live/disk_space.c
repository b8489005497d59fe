#include "live/disk_space.h"

#include "recording/budget.h"
#include "recording/checkpoints/checkpoint.h"
#include "recording/format.h"
#include "recording/reader/recorders.h"
#include "support/text.h"
#include "support/times.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/resource.h>

/* The shim may already have been granted its next segment, which is up to twice the last, and the
 * packer may be writing a copy. */
#define SEGMENTS_UNDER_WAY 2

struct usage {
    uint64_t bytes;
    uint64_t largest_segment_bytes;
};

static int by_name(const void *name, const void *files)
{
    const char *own = sb_file_name(((const struct sb_process_files *)files)->prefix);
    return strncmp(name, own, strlen(own));
}

/* One for each listed process. The summary is not theirs, though it may be named after one. */
static struct usage *measure(const char *folder, const struct sb_folder *listing)
{
    struct usage *usages = sb_allocate(listing->processes.count * sizeof *usages);
    DIR *entries = listing->processes.count ? opendir(folder) : NULL;
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        const struct sb_process_files *files =
            bsearch(entry->d_name, listing->processes.items, listing->processes.count,
                    sizeof *files, by_name);
        if (!files || sb_ends_with(entry->d_name, SB_PACKED_SUMMARY_SUFFIX))
            continue;
        struct usage *usage = &usages[files - listing->processes.items];
        char *path = sb_format("%s/%s", folder, entry->d_name);
        uint64_t bytes = sb_file_disk_bytes(path);
        usage->bytes += bytes;
        if (sb_ends_with(path, SB_SEGMENT_SUFFIX))
            usage->largest_segment_bytes = sb_max(usage->largest_segment_bytes, bytes);
        free(path);
    }
    if (entries)
        closedir(entries);
    return usages;
}

/* The shim never passes the limit. Files that came another way and did can only get back under it
 * by being summed and dropped. */
static uint64_t free_bytes_of(const struct sb_process_files *files, struct usage usage,
                              uint64_t max_bytes)
{
    if (usage.bytes > max_bytes)
        return max_bytes;
    if (!sb_recorder_has_finished(files))
        usage.bytes += SEGMENTS_UNDER_WAY * usage.largest_segment_bytes;
    return sb_minus_or_zero(max_bytes, usage.bytes);
}

bool sb_reserve_for_summary(const char *folder, uint64_t max_bytes, uint64_t bytes)
{
    struct sb_folder listing = {0};
    sb_folder_list(folder, &listing, &(struct sb_error){0});
    struct usage *usages = measure(folder, &listing);
    double *shares = sb_allocate(listing.processes.count * sizeof *shares);
    double all_free_bytes = 0;
    for (size_t i = 0; i < listing.processes.count; i++) {
        const struct sb_process_files *files = &listing.processes.items[i];
        shares[i] =
            sb_recorder_local_pid(files) ? (double)free_bytes_of(files, usages[i], max_bytes) : 0;
        all_free_bytes += shares[i];
    }
    bool fits = all_free_bytes > (double)bytes;
    for (size_t i = 0; fits && i < listing.processes.count; i++) {
        const struct sb_process_files *files = &listing.processes.items[i];
        if (sb_recorder_local_pid(files) && !sb_recorder_is_gone(files))
            sb_held_set(files->prefix, SB_HELD_FOR_SUMMARY,
                        (uint64_t)((double)bytes * shares[i] / all_free_bytes) + 1);
    }
    free(shares);
    free(usages);
    sb_folder_free(&listing);
    return fits;
}

static uint64_t free_bytes_for_checkpoint(const char *folder, const char *prefix,
                                          uint64_t max_bytes)
{
    struct sb_folder listing = {0};
    sb_folder_list(folder, &listing, &(struct sb_error){0});
    struct usage *usages = measure(folder, &listing);
    uint64_t free_bytes = 0;
    SB_EACH (files, listing.processes)
        if (strcmp(files->prefix, prefix) == 0)
            free_bytes = free_bytes_of(files, usages[files - listing.processes.items], max_bytes);
    free(usages);
    sb_folder_free(&listing);
    return sb_minus_or_zero(free_bytes, sb_held_bytes(prefix, SB_HELD_FOR_SUMMARY));
}

/* The checkpoint's size is known only once it is written, so the system holds it to its room. The
 * other half is for what the process records meanwhile. */
int sb_drop_segments_within(const char *folder, const char *prefix, uint32_t first_kept,
                            uint64_t max_bytes, uint64_t wanted_bytes)
{
    uint64_t free_bytes =
        sb_min(free_bytes_for_checkpoint(folder, prefix, max_bytes) / 2, wanted_bytes);
    struct rlimit original;
    getrlimit(RLIMIT_FSIZE, &original);
    sb_held_set(prefix, SB_HELD_FOR_CHECKPOINT, free_bytes);
    setrlimit(RLIMIT_FSIZE,
              &(struct rlimit){sb_min(free_bytes, original.rlim_cur), original.rlim_max});
    int status = sb_drop_segments(prefix, first_kept, &(struct sb_error){0});
    setrlimit(RLIMIT_FSIZE, &original);
    sb_held_set(prefix, SB_HELD_FOR_CHECKPOINT, 0);
    return status;
}
