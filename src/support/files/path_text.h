/* Works on paths as text, since they may be another machine's. */
#pragma once

#include "support/memory.h"

#include <stdbool.h>

/* The path, taken from `folder` if it is relative and there is one, without "." and "..". The
 * caller frees it. */
char *sb_path_join(const char *folder, const char *path);

/* By whole components: /src/app is under /src and under itself, but not under /src/a. */
bool sb_path_is_under(const char *path, const char *folder);

/* Whether the text fits one of an array's shell patterns, in which * matches a slash too. */
#define SB_MATCHES_ANY(text, patterns) sb_matches_any(text, patterns, SB_LENGTH(patterns))
bool sb_matches_any(const char *text, const char *const *patterns, size_t count);
