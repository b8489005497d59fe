/* Appends records to one process's segments. It uses libc alone and takes no lock. */
#pragma once

#include "recording/format.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct sb_writer {
    /* What each record needs comes first, to share a cache line with the caller's lock. */
    uint8_t *segment;
    size_t segment_bytes;
    size_t used_bytes;
    size_t populated_bytes;
    /* Where the file system cannot map files, `segment` is plain memory and each record is also
     * written through `descriptor`. */
    bool mapped;
    int descriptor;
    uint32_t sequence;
    uint64_t max_bytes;
    uint64_t written_bytes; /* all segments so far, as they were before packing */
    ino_t inode;
    dev_t device;
    char prefix[PATH_MAX];
};

/* Returns 0 or a negative errno. prefix is an absolute path up to the sequence number. */
int sb_writer_open(struct sb_writer *writer, const char *prefix);

/* Points *record at zeroed room for one record and returns 0. Disk space is reserved a segment
 * ahead, because a mapped write to a full disk would SIGBUS the host; if there is none, this
 * returns a negative errno or -SB_END_AT_MAX_SIZE, and the writer can only be closed. */
int sb_writer_reserve(struct sb_writer *writer, size_t bytes, void **record);

/* Makes the reserved record part of the recording by storing its header. Returns 0 or a negative
 * errno. */
int sb_writer_commit(struct sb_writer *writer, enum sb_record_type type, size_t bytes);

/* Writes the end record, for which there is always room. error is 0 or a positive errno. */
void sb_writer_close(struct sb_writer *writer, int error, uint64_t end_ns);
