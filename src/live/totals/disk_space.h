/* Finds room under the size limit for files that the shim does not write, and keeps the shim out of
 * that room. */
#pragma once

#include "recording/folder.h"

/* What is known of a process's use of the disk, so that its packed past need not be visited. */
struct sb_room {
    struct sb_process_files files;
    uint32_t packed;       /* the first segment that was not yet seen packed */
    uint64_t packed_bytes; /* of the kept ones before it, and the checkpoint */
    uint64_t max_bytes;
};

/* The disk space of the file with that prefix and suffix; 0 if there is none. */
uint64_t sb_bytes_beside(const char *prefix, const char *suffix);

/* What may still be written beside all the process's files, its totals among them. */
uint64_t sb_free_bytes(struct sb_room room);

/* As sb_drop_segments, whose new checkpoint stands beside the old one and the segments for a
 * moment. That takes at most `wanted_bytes`; it fails if the process has too little room. */
int sb_drop_segments_within(struct sb_room room, uint32_t first_kept, uint64_t wanted_bytes);
