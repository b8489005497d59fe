/* Counters in the names of NVTX ranges, and what --range matches. In a name that is wanted or was
 * rolled up, "*" stands for a counter, and "**" at its end for any text. A path is names joined by
 * "/"; a name that has one itself counts as two. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SB_ANY_NAME "**"

/* The length of the number, hexadecimal id, UUID or "*" that begins at name[at], or 0. */
size_t sb_counter_bytes(const char *name, size_t at);

/* Compares the first name of each path. */
bool sb_range_name_matches(const char *wanted, const char *name);

/* The path from its second name on, or NULL if it has only one. */
const char *sb_range_path_rest(const char *path);

/* Ticks off the names that `path` has in the order wanted, whatever lies between them. Returns what
 * is still wanted after it, which is NULL for nothing. */
const char *sb_range_still_wanted(const char *wanted, const char *path);

static inline bool sb_range_path_has(const char *path, const char *wanted)
{
    return !sb_range_still_wanted(wanted, path);
}

/* Whether it would have them if its rolled-up names stood for the right ones. */
bool sb_range_path_may_have(const char *path, const char *wanted);
