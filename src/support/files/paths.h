/* Small questions about paths. The caller frees each answer. */
#pragma once

/* With symbolic links resolved if the path exists; otherwise as written. */
char *sb_absolute_path(const char *path);

/* As execvp would, or NULL. */
char *sb_find_program(const char *name);
