/* The limit on one process's disk use, which the shim keeps to and retention makes room
 * under. It uses libc alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SB_MAX_SIZE_VARIABLE "STALLBLAME_MAX_SIZE"
#define SB_DEFAULT_MAX_BYTES 1000000000ULL
#define SB_LEAST_MAX_BYTES 1000000ULL
#define SB_SIZE_ADVICE "a size of 1MB or more, such as 500MB or 2GiB"

/* Returns false, with *bytes unchanged, if the text is no size or is below the least limit. */
bool sb_parse_max_size(const char *text, uint64_t *bytes);

/* The variable's value, or the default. Returns false if it is set to something unusable. */
bool sb_max_size_setting(uint64_t *bytes);

static inline uint64_t sb_disk_bytes(uint64_t file_bytes)
{
    const uint64_t block_bytes = 4096;
    return (file_bytes + block_bytes - 1) / block_bytes * block_bytes;
}

/* <process>.freed tells the shim how much of what it wrote is gone, so that it need not look at
 * thousands of files. It has one running total for each way of freeing space, and then the room
 * that is held for each file that others write. */
enum sb_freed_by {
    SB_FREED_BY_PACKING,
    SB_FREED_BY_DROPPING,
    SB_FREED_BY_COUNT
};

enum sb_held_for {
    SB_HELD_FOR_TOTALS,
    SB_HELD_FOR_CHECKPOINT,
    SB_HELD_FOR_COUNT
};

/* Less what is held. */
int64_t sb_freed_bytes(const char *prefix);

/* Call once the space is free. A failure only makes the shim stop sooner. */
void sb_freed_add(const char *prefix, enum sb_freed_by by, int64_t bytes);

void sb_held_set(const char *prefix, enum sb_held_for purpose, uint64_t bytes);
