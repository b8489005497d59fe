/* What the shim itself says on stderr. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Prints one line, past the program's stdio buffers. */
void sb_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether a process of this rank sees to a report at its exit. */
bool sb_report_is_wanted(int32_t rank);

/* Has the command that was installed with the shim report on the member's job. It needs no heap,
 * since _exit may come from a signal handler. */
void sb_report_at_exit(const char *folder, pid_t member);

/* GNU tools, such as make, xargs and timeout, close stderr in an exit handler. If one of them is to
 * report, this has a copy made before that. Call it on the main thread. */
void sb_keep_stderr_for_report(void);
