/* Compresses segments that their process has finished with. */
#pragma once

#include <stdbool.h>

/* Replaces NAME.sbr by NAME.sbr.zst, such that one of the two is whole at every moment. Returns 0,
 * or a negative errno with the segment untouched: -EAGAIN if it lacks its closing record and its
 * writer may still add to it. */
int sb_pack_segment(const char *path, bool writer_is_gone);

/* Whether an unpacked segment closes with the process's end record. */
bool sb_segment_has_end_record(const char *path);
