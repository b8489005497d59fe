/* Compresses segments that their process has finished with. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Replaces NAME.sbr by NAME.sbr.zst, such that one of the two is whole at every moment. Returns 0,
 * or a negative errno with the segment untouched: -EAGAIN if it lacks its closing record and its
 * writer may still add to it. */
int sb_pack_segment(const char *path, bool writer_is_gone, int64_t *freed_bytes);

/* Compresses bytes as they are into a file, which appears whole or not at all. Returns 0 or a
 * negative errno. */
int sb_write_packed(const char *path, const uint8_t *bytes, size_t size);

/* Whether an unpacked segment closes with the process's end record. */
bool sb_segment_has_end_record(const char *path);
