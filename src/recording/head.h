/* Drops a process's oldest segments, and leaves a head in their place: what the later segments need
 * in order to be read without them. */
#pragma once

#include "recording/folder.h"

/* Drops the segments below `first_kept`, which must all be packed, and of which there must be one.
 * The recording is readable at every moment. Returns 0, or a negative errno with nothing dropped.
 */
int sb_drop_segments(const char *prefix, uint32_t first_kept, struct sb_error *error);
