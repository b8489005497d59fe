/* Handlers that stand before the program's own. Its sigaction and signal do not show them, and each
 * signal that is not ours goes where it would have gone. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Returns true if the fault was the shim's own, and the access can now be made again. */
typedef bool sb_fault_recovery(const siginfo_t *fault);

/* The number is SIGBUS or SIGSEGV. */
void sb_catch_fault(int number, sb_fault_recovery *recover);

/* The listener runs in the handler, when a SIGTERM is about to kill this process. */
typedef void sb_termination_listener(const siginfo_t *info);
void sb_catch_termination(sb_termination_listener *listener);
