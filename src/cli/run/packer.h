/* Packs a recording's segments as this host's processes finish with them. */
#pragma once

#include <stdbool.h>

/* A descriptor that becomes readable when a file appears in the folder, or -1. */
int sb_watch_folder(const char *path);

/* Packs each segment that has a successor, and returns early once `urgent_fd` is readable. Returns
 * whether to try again soon, even if no file appears. */
bool sb_pack_finished_segments(const char *path, int watch_fd, int urgent_fd);

/* Packs those, and the last segments of processes that are gone. */
void sb_pack_remaining_segments(const char *path);
