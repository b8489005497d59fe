/* The thread that polls marks and times their completions with the host's clock. */
#pragma once

#include <stdbool.h>

/* After each mark: starts the thread the first time, and wakes it. */
void sb_watcher_start(void);

/* Costs a load, unless the watcher is in a long sleep. */
void sb_watcher_notify_call(bool expects_wait);

/* Returns once the watcher has made a whole pass that began after this call, or after a bounded
 * wait if a query is stuck in the driver. Only for a context's end and the process's. */
void sb_watcher_await_pass(void);

/* The program chose blocking waits for an event, so it does not want a core to spin. */
void sb_watcher_never_spin(void);
