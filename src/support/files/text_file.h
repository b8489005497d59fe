/* Reads a file that a person, or another system's tools, may have saved. */
#pragma once

#include "support/error.h"

#include <stddef.h>

/* Gives the whole text without its byte order mark, in UTF-8 if that mark said UTF-16. A pipe will
 * do. The caller frees *out. Returns 0, or a negative errno with *out unchanged. */
int sb_read_text_file(const char *path, size_t max_bytes, char **out, struct sb_error *error);
