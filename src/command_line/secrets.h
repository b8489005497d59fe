/* Takes the secrets out of command lines and source lines. It errs on the side of hiding, and what
 * it returns can pass through it again unchanged. Each function returns a copy for the caller to
 * free, or NULL if memory ran out. Cut a text only afterwards: half a secret has no shape. */
#pragma once

#include "command_line/secret_names.h"

#include <stdbool.h>
#include <stddef.h>

/* words[index], whose meaning depends on the words before it. NULL ends the words. */
char *sb_hide_in_argument(char *const *words, size_t index);

/* Arguments that were joined with spaces, as in format 1. If that cut them, the last one goes too.
 */
char *sb_hide_in_joined(const char *command);
bool sb_joined_was_cut(const char *command);

char *sb_hide_in_source(const char *line);
