/* The command that runs a recorded program again under Nsight Compute. */
#pragma once

#include "result/result.h"

/* For a POSIX shell: printable, on one line, and interned. It profiles one launch of the kernel,
 * whose name is demangled. A hidden secret is read from $SECRET_1 and so on, and a command that is
 * not on record from $COMMAND; the shell runs nothing while one of those is unset. */
const char *sb_ncu_command(struct sb_result *result, const struct sb_definitions *definitions,
                           const char *kernel);

/* A report from before findings had a `command` has it in the fix: unquoted, with its secrets. */
void sb_renew_ncu_command(struct sb_result *result, struct sb_finding *finding);
