/* This process's recording, shared by its threads. Each function takes a lock for the length of a
 * copy, or at times of starting a segment, and does nothing once the recording has stopped. */
#pragma once

#include "recording/format.h"

#include <stdatomic.h>
#include <stddef.h>

/* Whether records are being taken. Any trouble with the file turns it off for good. */
extern atomic_bool sb_log_is_open;

/* Returns 0 or a negative errno. prefix is the segments' path up to their sequence number. */
int sb_log_open(const char *prefix);

/* Writes the end record, even from a signal handler that interrupted this thread's record. */
void sb_log_close(void);

/* Around an exec, which may fail. If the first returns true, it holds the lock for the second. */
bool sb_log_end_for_now(void);
void sb_log_go_on(void);

/* For a thread that blocks SIGBUS, so that a fault in the file's mapping could not be caught. */
void sb_log_stop_mapping(void);

/* For the handler of SIGBUS. If the address is in the file's mapping, it stops the recording, lets
 * the store succeed, and returns true. */
bool sb_log_survive_fault(const void *address);

/* Appends a record and fills in its header. */
void sb_log_append(enum sb_record_type type, const void *record, size_t bytes);

/* Appends a call record and returns the call's number, or 0. Sets its entry_ns once there is room,
 * so that starting a segment does not count as the call's time. */
uint64_t sb_log_call(struct sb_call_record *record);

/* Readies pages for the records to come, if the thread's last call found few left. That takes long,
 * so it is for the end of a call, when no lock is held and nothing is being timed. */
void sb_log_prefault(void);

/* The same, sooner, for a watcher that has time to spare. Returns whether any were due. */
bool sb_log_prefault_early(void);

struct sb_log_size {
    uint32_t segment_count;
    uint64_t written_bytes; /* whether or not they are still there */
    uint64_t max_bytes;
};

/* Has one of those two call `take` soon after each new segment, with no lock held. */
void sb_log_watch_segments(void (*take)(const struct sb_log_size *size));

/* Appends a definition, followed by tail_bytes of tail. Returns the id that it gave it, or 0. */
uint32_t sb_log_define(enum sb_record_type type, void *record, size_t bytes, const void *tail,
                       size_t tail_bytes);

/* Returns the text's id, defining it if it is new, or 0. Text beyond the format's limit is cut. */
uint32_t sb_log_string(const char *text);
uint32_t sb_log_string_bytes(const char *text, size_t bytes);

/* text may be NULL. */
void sb_log_note(enum sb_note_kind kind, uint64_t count, const char *text);
