/* Reads a subcommand's flags, and words the errors in them. */
#pragma once

#include "support/error.h"

#include <getopt.h>

/* As getopt_long. `letters` starts with ':', or with "+:". */
int sb_next_flag(int argc, char **argv, const char *letters, const struct option *flags);

/* Words the error that sb_next_flag has just returned, and returns -EINVAL. */
int sb_explain_bad_option(int flag, char **argv, struct sb_error *error);
