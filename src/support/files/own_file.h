/* A file with a common name, such as summary.json, in a folder that the user's files may share.
 * Where one of those has the name, ours is stallblame-NAME, then stallblame-2-NAME, and so on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct sb_own_file {
    const char *folder;
    const char *name;
    /* Tells by the content, of a regular file. NULL if no file that is there can be ours. */
    bool (*is_ours)(int descriptor, const void *data);
    const void *data;
};

/* Its path, which the caller frees, or NULL if there is none. */
char *sb_own_file_find(const struct sb_own_file *file);

/* Replaces it, or makes it, in one step; only its owner may read it. Returns 0 or a negative
 * errno. */
int sb_own_file_save(const struct sb_own_file *file, const void *content, size_t bytes);

/* Saves in one step, to a path that only we can have chosen. */
int sb_replace_file(const char *path, const void *content, size_t bytes);

/* Returns 0, -EEXIST if something has the new name, or another negative errno. */
int sb_rename_if_free(const char *from, const char *to);

/* Whether it is one of the names that the file may have. */
bool sb_is_name_for(const char *name, const char *default_name);

/* For is_ours: the file's beginning, as text. */
void sb_read_start(int descriptor, char *text, size_t capacity);
