#include "live/totals/disk_space.h"

#include "recording/budget.h"
#include "recording/checkpoints/checkpoint.h"
#include "recording/format.h"
#include "recording/reader/recorders.h"
#include "recording/retention_files.h"
#include "support/times.h"

#include <stdlib.h>
#include <sys/resource.h>

/* The shim may already have been granted its next segment, which is up to twice the last, and the
 * packer may be writing a copy. */
#define SEGMENTS_UNDER_WAY 2

uint64_t sb_bytes_beside(const char *prefix, const char *suffix)
{
    char *path = sb_format("%s%s", prefix, suffix);
    uint64_t bytes = sb_file_disk_bytes(path);
    free(path);
    return bytes;
}

uint64_t sb_free_bytes(struct sb_room room)
{
    const char *prefix = room.files.prefix;
    uint64_t bytes = room.packed_bytes + sb_bytes_beside(prefix, SB_TOTALS_SUFFIX) +
                     sb_bytes_beside(prefix, SB_FREED_SUFFIX);
    uint64_t largest_bytes = 0;
    for (uint32_t sequence = room.packed;; sequence++) {
        char *path = sb_unpacked_segment_path(&room.files, sequence);
        uint64_t unpacked_bytes = sb_file_disk_bytes(path);
        uint64_t both_bytes = unpacked_bytes + sb_packed_bytes(prefix, sequence);
        free(path);
        if (!both_bytes)
            break;
        bytes += both_bytes;
        largest_bytes = sb_max(largest_bytes, unpacked_bytes);
        room.files.segment_count = sequence + 1;
    }
    /* The shim never passes the limit. Files that came another way and did can only get back under
     * it by being summed and dropped. */
    if (bytes > room.max_bytes)
        return room.max_bytes;
    if (!sb_recorder_has_finished(&room.files))
        bytes += SEGMENTS_UNDER_WAY * largest_bytes;
    return sb_minus_or_zero(room.max_bytes, bytes);
}

/* The checkpoint's size is known only once it is written, so the system holds it to its room. The
 * other half is for what the process records meanwhile. */
int sb_drop_segments_within(struct sb_room room, uint32_t first_kept, uint64_t wanted_bytes)
{
    const char *prefix = room.files.prefix;
    uint64_t free_bytes = sb_min(sb_free_bytes(room) / 2, wanted_bytes);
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
