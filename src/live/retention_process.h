/* Retention runs in a process of its own, so that however slow it is, and even if it crashes,
 * signals still reach the program and its exit code is still ours. It outlives a killed supervisor
 * for as long as the job records. */
#pragma once

#include "analysis/analysis.h"

#include <signal.h>
#include <sys/types.h>

struct sb_retention_task {
    const char *folder;
    uint64_t max_bytes;
    const struct sb_analysis_options *wanted;
    sigset_t blocked_signals; /* those that are meant for the program, but go to its whole group */
    /* Called in that process, with a copy of `data` as it is at the finish. What `data` points to
     * is as it was at the start. */
    void (*announce)(struct sb_result *result, void *data);
    void *data;
    size_t data_bytes;
};

struct sb_retention_process {
    pid_t pid; /* not positive if it could not be started */
    int socket;
    int claim; /* tells the shim not to start retention of its own */
};

struct sb_retention_process sb_retention_process_start(const struct sb_retention_task *task);

/* Waits for it to finish. Returns whether it announced the report. */
bool sb_retention_process_finish(struct sb_retention_process *process,
                                 const struct sb_retention_task *task);
