/* Reads a subcommand's flags, and words the errors in them. */
#pragma once

#include "support/error.h"

#include <getopt.h>
#include <stdbool.h>

/* As getopt_long. `letters` starts with ':', or with "+:". */
int sb_next_flag(int argc, char **argv, const char *letters, const struct option *flags);

/* Words the error that sb_next_flag has just returned, and returns -EINVAL. */
int sb_explain_bad_option(int flag, char **argv, struct sb_error *error);

/* The value of the flag that sb_next_flag has just returned, with the words after it that belong to
 * it, as in `--max-size 2 GB`. It holds until the next call. */
const char *sb_whole_value(char **argv, bool (*is_valid)(const char *text));

/* Words the error for SB_READ_AMBIGUOUS, and returns -EDOM. */
int sb_explain_comma(const char *flag, const char *text, struct sb_error *error);
