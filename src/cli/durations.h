/* Times as they are typed after a flag. */
#pragma once

#include "support/error.h"

#include <stdint.h>

/* Reads a time such as 1.5s. Returns 0, or a negative errno with a message about the flag. */
int sb_parse_duration(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error);

/* A positive number of seconds, or a time with its unit. Returns 0 or -EINVAL. */
int sb_parse_seconds(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error);
