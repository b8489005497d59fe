/* Reads source files, whose paths come from a recording and so are not trusted. */
#pragma once

#include "support/memory.h"
#include "support/string_pool.h"

#include <stdbool.h>
#include <sys/stat.h>

#define SB_MD5_TEXT_BYTES 33

struct sb_source_file {
    char *text; /* the caller frees it; a zero byte follows */
    size_t bytes;
    char md5[SB_MD5_TEXT_BYTES];
    struct stat status; /* taken after the reading, so that it shows a change meanwhile */
};

/* Fails for all but a regular file of at most 8 MiB. */
bool sb_source_file_read(const char *path, struct sb_source_file *file);

/* The line that starts at *at, without its end, which may be of any system's kind. Moves *at to the
 * next. Returns its length. */
size_t sb_source_file_next_line(const struct sb_source_file *file, const char **at);

typedef SB_LIST(const char *) sb_paths;

/* Appends the files under `folder` that are named by an ending of `path`, longest first. */
void sb_add_moved_paths(sb_paths *paths, struct sb_string_pool *strings, const char *folder,
                        const char *path);
