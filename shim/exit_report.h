/* What the shim itself says on stderr. */
#pragma once

#include <stdint.h>

/* Prints one line, past the program's stdio buffers. */
void sb_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Has the command that was installed with the shim print the report, unless someone else will. */
void sb_report_at_exit(const char *folder, int32_t rank);
