/* Lets a reader that wants only the end of a long recording start shortly before it, from a head
 * that is made in memory. Making one costs a small part of what analysing its segments would. */
#pragma once

#include "recording/folder.h"

struct sb_shortcut {
    char *prefix;
    sb_bytes head;
};

/* Whoever reads a growing recording again and again keeps these, and so passes over each segment
 * only once. All zeros at first. */
struct sb_shortcuts {
    SB_LIST(struct sb_shortcut) processes;
};

/* Returns a head from before `from_ns`, which holds until the next call; or NULL if none would
 * help or the recording is damaged. Calls `passed` with the count of segments done so far. */
const sb_bytes *sb_shortcut_to(struct sb_shortcuts *shortcuts, const struct sb_process_files *files,
                               uint64_t from_ns, void (*passed)(void *data, uint32_t segments),
                               void *data);

void sb_shortcuts_free(struct sb_shortcuts *shortcuts);
