/* This process's recording, shared by its threads. Each function takes a lock for the length of a
 * copy, and does nothing once the recording has stopped. */
#pragma once

#include "recording/format.h"

#include <stddef.h>

/* Appends a record and fills in its header. */
void sb_log_append(enum sb_record_type type, const void *record, size_t bytes);

/* Appends a call record and returns the call's number, or 0. */
uint64_t sb_log_call(const struct sb_call_record *record);

/* Appends a definition, followed by tail_bytes of tail. Returns the id that it gave it, or 0. */
uint32_t sb_log_define(enum sb_record_type type, void *record, size_t bytes, const void *tail,
                       size_t tail_bytes);

/* Returns the text's id, defining it if it is new, or 0. Text beyond the format's limit is cut. */
uint32_t sb_log_string(const char *text);
uint32_t sb_log_string_bytes(const char *text, size_t bytes);

/* text may be NULL. */
void sb_log_note(enum sb_note_kind kind, uint64_t count, const char *text);
