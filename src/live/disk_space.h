/* Finds room under the size limit for files that the shim does not write, and keeps the shim out of
 * that room. */
#pragma once

#include "recording/folder.h"

/* Shares `bytes` out among this host's processes in the folder, in place of what they held before.
 * Returns false, with nothing changed, if they have too little room. */
bool sb_reserve_for_summary(const char *folder, uint64_t max_bytes, uint64_t bytes);

/* As sb_drop_segments, whose new checkpoint stands beside the old one and the segments for a
 * moment. That takes at most `wanted_bytes`; it fails if the process has too little room. */
int sb_drop_segments_within(const char *folder, const char *prefix, uint32_t first_kept,
                            uint64_t max_bytes, uint64_t wanted_bytes);
