/* Times as they are typed after a flag. */
#pragma once

#include "support/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Reads a time such as 1.5s, "90 sec", 1h30m or 1:30:00. Returns 0, or a negative errno with a
 * message about the flag: -EINVAL if the text is no time at all. */
int sb_parse_duration(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error);

/* A positive number of seconds, or a time with its unit. Returns 0 or a negative errno. */
int sb_parse_seconds(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error);

/* For sb_whole_value. */
bool sb_is_duration(const char *text);
bool sb_is_seconds(const char *text);
