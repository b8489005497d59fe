/* Analyses the present moment of a job that may still be running. */
#pragma once

#include "analysis/analysis.h"

struct sb_snapshot {
    struct sb_result *result; /* NULL if nothing is recorded yet */
    size_t process_count;
    size_t live_count; /* if there are any, the result covers only these */
    uint64_t quiet_ns; /* since this host's live processes last recorded anything; else 0 */
};

/* A folder that is missing or empty is no error. Returns 0 or a negative errno; the caller frees
 * the result. */
int sb_take_snapshot(char *folder, const struct sb_analysis_options *options,
                     struct sb_snapshot *out, struct sb_error *error);

/* How long after began_ns to analyse again: the period that was asked for, or so much longer that
 * the work since then is a fifth of it. */
uint64_t sb_period_after_work(uint64_t began_ns, uint64_t asked_ns);

/* Whether the process ran on this host. */
bool sb_process_is_local(const struct sb_process *process);
