/* For paths that come from a recording, and so may name anything. */
#pragma once

#include <stdbool.h>

bool sb_is_regular_file(const char *path);

/* A descriptor, or a negative errno. Never opens a pipe or device, which could block. */
int sb_open_regular_file(const char *path);
