/* What /proc/self/task/TID says about a thread. For the sampler alone. */
#pragma once

#include "recording/format.h"

#include <sys/types.h>

struct sb_task_state {
    uint32_t flags; /* SB_SAMPLE_RUNNABLE, SB_SAMPLE_BLOCKED or neither */
    enum sb_blocked_on blocked_on;
    uintptr_t futex; /* the word that it waits on, or 0 */
    /* Where it is blocked, or 0. */
    uintptr_t stack_pointer;
    uintptr_t program_counter;
};

/* Until they are allowed, and where they are missing, the files say nothing. */
void sb_task_files_allow(bool is_allowed);

struct sb_task_state sb_task_state(pid_t tid);
bool sb_task_run_delay(pid_t tid, uint64_t *ns);

/* How many seccomp filters the thread has, or 0 if that is not known. */
unsigned sb_task_filter_count(pid_t tid);

/* Closes a thread's files, or with 0 all. */
void sb_task_files_close(pid_t tid);
