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
    bool avoids_mapping;
    int descriptor;
    uint32_t sequence;
    uint8_t *lent_segment; /* stays mapped until its pages are returned */
    uint64_t max_bytes;
    uint64_t written_bytes; /* all segments so far, as they were before packing */
    ino_t inode;
    dev_t device;
    char prefix[PATH_MAX];
};

struct sb_pages {
    uint8_t *segment;
    size_t segment_bytes;
    size_t offset;
    size_t bytes;
};

/* Returns 0 or a negative errno. prefix is an absolute path up to the sequence number. */
int sb_writer_open(struct sb_writer *writer, const char *prefix);

/* Points *record at zeroed room for one record and returns 0. Disk space is reserved a segment
 * ahead, because a mapped write to a full disk would SIGBUS the host; if there is none, this
 * returns a negative errno or -SB_END_AT_MAX_SIZE, and the writer can only be closed. */
int sb_writer_reserve(struct sb_writer *writer, size_t bytes, void **record);

/* Makes the reserved record part of the recording by storing its header. It may be shorter than its
 * room, if the rest is still zeros. Returns 0 or a negative errno. */
int sb_writer_commit(struct sb_writer *writer, enum sb_record_type type, size_t bytes);

/* Populating pages takes as long as hundreds of records. Reserving does it when it must; to spare
 * the other threads that wait, a caller borrows the next pages once fewer than ahead_bytes are
 * ready, populates them without its lock, and returns them. The writer may go on, or be closed,
 * meanwhile. One loan runs at a time.
 */
bool sb_writer_wants_pages(const struct sb_writer *writer, size_t ahead_bytes);
bool sb_writer_lend_pages(struct sb_writer *writer, size_t ahead_bytes, struct sb_pages *pages);
void sb_pages_populate(const struct sb_pages *pages);
void sb_writer_return_pages(struct sb_writer *writer, const struct sb_pages *pages);

/* Writes the end record, for which there is always room. error is 0 or a positive errno. */
void sb_writer_close(struct sb_writer *writer, int error, uint64_t end_ns);

/* An end record that can be taken back. Nothing may be written between the two. */
void sb_writer_end_for_now(struct sb_writer *writer, uint64_t end_ns);
void sb_writer_go_on(struct sb_writer *writer);

/* For a signal handler that interrupted a record and will never return: keeps the record if it is
 * whole, after which the writer can be closed. */
void sb_writer_settle(struct sb_writer *writer);

/* Puts plain memory in the mapping's place, and writes through a descriptor from now on. A signal
 * handler may call it. Returns false if there is no memory. */
bool sb_writer_stop_mapping(struct sb_writer *writer);
