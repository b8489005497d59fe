/* Lets a reader that wants only the end of a long recording start shortly before it, from a
 * checkpoint that is made in memory. Making one costs a small part of what analysing its segments
 * would. */
#pragma once

#include "recording/folder.h"

struct sb_seek_checkpoint {
    char *prefix;
    sb_bytes checkpoint;
};

/* Whoever reads a growing recording again and again keeps these, and so passes over each segment
 * only once. All zeros at first. */
struct sb_seek_cache {
    SB_LIST(struct sb_seek_checkpoint) processes;
};

/* Returns a checkpoint from before `from_ns`, which holds until the next call; or NULL if none
 * would help or the recording is damaged. Calls `passed` with the count of segments done so far. */
const sb_bytes *sb_seek(struct sb_seek_cache *cache, const struct sb_process_files *files,
                        uint64_t from_ns, void (*passed)(void *data, uint32_t segments),
                        void *data);

void sb_seek_cache_free(struct sb_seek_cache *cache);
