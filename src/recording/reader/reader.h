/* Streams one process's records, packed or not, and checks each: a recording is untrusted input. */
#pragma once

#include "recording/folder.h"
#include "recording/reader/definitions.h"
#include "recording/reader/record.h"
#include "support/error.h"

#include <stdbool.h>

struct sb_reader;
struct sb_segment;

/* Reads up to and including the process record. Returns 0; -ENODATA if the files stop before it,
 * as when the process was killed at once; or another negative errno. */
int sb_reader_open(const struct sb_process_files *files, struct sb_reader **out,
                   struct sb_error *error);

/* Opens as sb_reader_open does, and appends each definition to `definitions` as it is met, byte for
 * byte. */
int sb_reader_open_copying(const struct sb_process_files *files, sb_bytes *definitions,
                           struct sb_reader **out, struct sb_error *error);

/* NULL unless the reader started from one. The calls that the checkpoint carries then come first,
 * and calls are numbered from there. */
const struct sb_checkpoint_header *sb_reader_checkpoint(const struct sb_reader *reader);

/* The format version of the segment or checkpoint that is being read. */
uint32_t sb_reader_version(const struct sb_reader *reader);

/* Lets the reader go as far as the segments below `segment_count`. There it pauses if more follow,
 * and otherwise ends. */
void sb_reader_allow(struct sb_reader *reader, uint32_t segment_count, bool more_follow);
bool sb_reader_has_ended(const struct sb_reader *reader);

/* At a pause, frees the segment's memory until the reader goes on. */
void sb_reader_rest(struct sb_reader *reader);

/* -ESTALE means that the segments ahead were dropped meanwhile.
 * Returns 1 with a record, 0 at a pause or after the last, or a negative errno for a damaged
 * recording. Every id and enum in the record is valid, and a call has a thread and an API. Calls
 * and returns alternate on each thread. Times are below 2^62, and no return is earlier than its
 * call. */
int sb_reader_next(struct sb_reader *reader, union sb_record *record, struct sb_error *error);

/* Grows as records are read, and lives until the reader is closed. */
const struct sb_definitions *sb_reader_definitions(const struct sb_reader *reader);

/* After the last record: whether a file was cut short or missing, so that records were lost. A
 * recording that only lacks its end record, being live or killed, is not cut off. */
bool sb_reader_was_cut_off(const struct sb_reader *reader);

void sb_reader_close(struct sb_reader *reader);

/* The time of a record; 0 if it has none. */
uint64_t sb_record_time(const union sb_record *record);

/* The latest time in the segment, whose records are not checked; 0 if there is none. */
uint64_t sb_latest_time_in(const struct sb_segment *segment);

/* The latest time in a process's last segment, which is all that is read; 0 if there is none. */
uint64_t sb_last_recorded_ns(const struct sb_process_files *files);
