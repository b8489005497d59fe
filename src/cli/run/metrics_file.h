/* The file of metrics that `run` and `top` keep fresh for Prometheus's textfile collector. */
#pragma once

#include "live/snapshot.h"

#define SB_METRICS_LAST_NS (60 * SB_SECOND)
#define SB_METRICS_INTERVAL_NS (10 * SB_SECOND)

/* Whether the path is one to write such a file to. Returns 0 or a negative errno. */
int sb_metrics_file_check(const char *path, struct sb_error *error);

/* Replaces it in one step, with the snapshot's running processes. Returns likewise. */
int sb_metrics_file_update(const char *path, const struct sb_snapshot *snapshot,
                           struct sb_error *error);

/* From now on the signal removes the file and ends this process, unless it is being ignored. */
void sb_metrics_file_remove_on(int signal_number, const char *path);
