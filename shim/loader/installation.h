/* Finds the files that were built or installed with the shim. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* At load, since the shim's path may be relative to a folder that the program will leave. */
void sb_installation_locate(void);

/* Writes the absolute path of the command `stallblame`. Returns whether it exists. */
bool sb_find_command(char path[PATH_MAX]);

bool sb_is_the_shim(const char *path);
