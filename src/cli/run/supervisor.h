/* Runs the program as a child, and passes signals on. The program ends if this process does, so
 * all that could run out of memory or crash is left to others. */
#pragma once

#include "cli/run/ending.h"
#include "support/error.h"

#include <signal.h>

/* Returns the exit code that a shell would give for the command, or a negative errno if it could
 * not be started. Does not wait for the command's own children. */
int sb_supervise(char **command, const char *folder, struct sb_ending *ending,
                 struct sb_error *error);

/* Words why execvp failed, and returns -code. */
int sb_fail_to_start(const char *program, int code, struct sb_error *error);

/* Those that are meant for the program, though they may be sent to us or to its whole group. */
sigset_t sb_signals_for_program(void);
