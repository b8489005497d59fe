/* Learns where a running thread is from a perf event that fires once. For the sampler alone. */
#pragma once

#include "sampler/unwind.h"

#include <stdbool.h>
#include <sys/types.h>

void sb_running_stacks_allow(bool is_allowed);

/* Waits a fraction of a millisecond. False if the thread ran none of its own code by then, or if
 * the machine refuses. The place's copy of the stack holds until the next call. */
bool sb_running_place(pid_t tid, struct sb_thread_place *place);

/* Closes a thread's event, or with 0 all. */
void sb_running_stacks_close(pid_t tid);

/* A forked child has the descriptors, but not the mappings. */
void sb_running_stacks_close_in_child(void);
