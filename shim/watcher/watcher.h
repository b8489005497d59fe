/* The thread that polls marks and times their completions with the host's clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* After each mark: starts the thread the first time, and wakes it. */
void sb_watcher_start(void);

/* Costs a load, unless the watcher is in a long sleep. */
void sb_watcher_notify_call(bool expects_wait);

/* Returns once the watcher has made a whole pass that began after this call, or after a bounded
 * wait if a query is stuck in the driver. Only for a context's end and the process's. */
void sb_watcher_await_pass(void);

/* The program chose blocking waits for an event, so it does not want a core to spin. */
void sb_watcher_never_spin(void);

/* What the latest poll found. */
enum sb_backlog {
    SB_BACKLOG_NONE,
    SB_BACKLOG_SHORT, /* only marks newer than the poll before: the GPU may be idle by now */
    SB_BACKLOG_LONG,
};

enum sb_backlog sb_watcher_backlog(void);

/* A count that grows whenever work finishes or the backlog changes, and a sleep, for one thread at
 * a time, that ends early if the count is no longer `news`. */
unsigned sb_watcher_news(void);
void sb_watcher_await_news(unsigned news, uint64_t ns);

/* Gives the calling thread the watcher's timers and core. Returns whether the program has to share
 * a single core with it. */
bool sb_watcher_place_thread(void);
