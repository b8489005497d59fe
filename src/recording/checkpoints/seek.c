#include "recording/checkpoints/seek.h"

#include "recording/checkpoints/checkpoint.h"
#include "recording/reader/reader.h"
#include "recording/reader/segment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The analysis learns from earlier calls its baselines. This is several of its windows. */
#define LEAD_IN_BYTES (6U << 20)

#define SEGMENTS_PER_STEP 16

/* The first segment that must be read; 0 if that is the first there is. */
static uint32_t first_needed(const struct sb_process_files *files, uint64_t from_ns)
{
    struct sb_segment segment = {0};
    struct sb_error ignored;
    uint32_t first = 0;
    for (uint32_t after = files->segment_count - 1; first < after;) {
        uint32_t middle = first + (after - first) / 2;
        int status = sb_segment_load(&segment, files->prefix, middle, &ignored);
        uint64_t latest_ns = status ? 0 : sb_latest_time_in(&segment);
        if (status == -ENOENT || (latest_ns && latest_ns < from_ns))
            first = middle + 1;
        else
            after = middle;
    }
    /* One segment more is loaded than the lead-in needs, to see that a checkpoint would skip any.
     */
    for (size_t bytes = 0; first; first--) {
        if (sb_segment_load(&segment, files->prefix, first - 1, &ignored) < 0)
            first = 1;
        else if (bytes >= LEAD_IN_BYTES)
            break;
        bytes += segment.size;
    }
    sb_segment_free(&segment);
    return first;
}

static sb_bytes *checkpoint_of(struct sb_seek_cache *cache, const char *prefix)
{
    SB_EACH (entry, cache->processes)
        if (strcmp(entry->prefix, prefix) == 0)
            return &entry->checkpoint;
    struct sb_seek_checkpoint *added = SB_APPEND(cache->processes);
    added->prefix = sb_duplicate(prefix);
    return &added->checkpoint;
}

static struct sb_checkpoint_header header_of(const sb_bytes *checkpoint)
{
    struct sb_checkpoint_header header;
    memcpy(&header, checkpoint->items, sizeof header);
    return header;
}

/* Returns the first segment after the checkpoint, or after the one on disk; or UINT32_MAX. */
static uint32_t first_unpassed(struct sb_process_files files)
{
    struct sb_reader *reader = NULL;
    struct sb_error ignored;
    if (sb_reader_open(&files, &reader, &ignored) < 0)
        return UINT32_MAX;
    const struct sb_checkpoint_header *checkpoint = sb_reader_checkpoint(reader);
    uint32_t first = checkpoint ? checkpoint->segment.sequence + 1 : 0;
    sb_reader_close(reader);
    return first;
}

const sb_bytes *sb_seek(struct sb_seek_cache *cache, const struct sb_process_files *files,
                        uint64_t from_ns, void (*passed)(void *data, uint32_t segments), void *data)
{
    uint32_t wanted = from_ns && files->segment_count > 1 ? first_needed(files, from_ns) : 0;
    if (!wanted)
        return NULL;
    sb_bytes *checkpoint = checkpoint_of(cache, files->prefix);
    uint32_t done = first_unpassed(*files);
    if (checkpoint->count && header_of(checkpoint).segment.sequence >= done)
        done = header_of(checkpoint).segment.sequence + 1;
    else
        checkpoint->count = 0; /* the job has dropped more than it stood for */

    while (done < wanted) {
        done = wanted - done > SEGMENTS_PER_STEP ? done + SEGMENTS_PER_STEP : wanted;
        struct sb_process_files skipped = {files->prefix, done,
                                           checkpoint->count ? checkpoint : NULL};
        sb_bytes next = {0};
        struct sb_error ignored; /* the reader will meet the same fault, and tell of it */
        int status = sb_checkpoint_make(&skipped, &next, &ignored);
        free(checkpoint->items);
        *checkpoint = next;
        if (status) {
            checkpoint->count = 0;
            return NULL;
        }
        passed(data, done);
    }
    return checkpoint->count && header_of(checkpoint).kept_from_ns <= from_ns ? checkpoint : NULL;
}

void sb_seek_cache_free(struct sb_seek_cache *cache)
{
    SB_EACH (entry, cache->processes) {
        free(entry->prefix);
        free(entry->checkpoint.items);
    }
    free(cache->processes.items);
    *cache = (struct sb_seek_cache){0};
}
