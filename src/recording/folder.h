/* Finds the processes and segments in a recording's folder. */
#pragma once

#include "support/error.h"
#include "support/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct sb_process_files {
    char *prefix;           /* the path up to the sequence number: DIR/host-pid-random */
    uint32_t segment_count; /* the highest sequence number present, plus one */
    const sb_bytes
        *seek_checkpoint; /* a checkpoint to start from, instead of what is on disk; or NULL */
};

struct sb_folder {
    SB_LIST(struct sb_process_files) processes; /* sorted by prefix */
};

/* Returns 0, or a negative errno if the path is no readable folder. A folder without segments has
 * no processes and is no error. *out is to be freed either way. */
int sb_folder_list(const char *path, struct sb_folder *out, struct sb_error *error);
void sb_folder_free(struct sb_folder *folder);

/* Whether it is named as a segment or a checkpoint is. */
bool sb_names_records(const char *path);

/* Whether it is named so, or is one of the other files that a recording needs, in a folder that
 * holds one. The path must be absolute. */
bool sb_is_part_of_recording(const char *path);

/* The caller frees it. */
char *sb_segment_path(const char *prefix, uint32_t sequence, const char *suffix);

/* In whole blocks; 0 if there is no such file. */
uint64_t sb_file_disk_bytes(const char *path);

/* The disk space of a segment's packed file, or 0 if the segment is not packed. */
uint64_t sb_packed_bytes(const char *prefix, uint32_t sequence);

/* Brings its count up to date without listing the folder. */
void sb_count_new_segments(struct sb_process_files *files);

/* Whether the process's oldest segments were dropped. */
bool sb_has_checkpoint(const struct sb_process_files *files);
