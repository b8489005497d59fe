/* run --metrics. It works in a child, so that no analysis holds a signal back from the program. */
#pragma once

#include "analysis/input/options.h"

#include <sys/types.h>

/* Returns its pid, or 0 if there is none, as when the path is NULL. Of the options that were
 * asked for, it takes those that narrow nothing. */
pid_t sb_metrics_process_start(const char *path, char *folder,
                               const struct sb_analysis_options *asked);

/* The child removes the file when it is stopped, and also when `run` is killed. */
void sb_metrics_process_stop(pid_t child);
