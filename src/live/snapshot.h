/* From folders to one result, as of this moment. Every command reads recordings this way, whether
 * their job has ended or still runs. */
#pragma once

#include "analysis/analysis.h"

#define SB_WHY_NOTHING_IS_RECORDED                                                                 \
    "the program made no CUDA call, or the preload did not reach it (a static or setuid "          \
    "program, a container or another host, or a launcher that clears the environment)"

/* A job at its size limit may drop the segments that were about to be read. */
#define SB_READING_ATTEMPTS 10

enum sb_snapshot_scope {
    /* The job that the options name, in each folder. Each must hold a recording. */
    SB_SNAPSHOT_JOB,
    /* The processes that still run, with their open waits extended to the present; or the last job
     * if none does. A job that has yet to record is no error, and nothing is written. */
    SB_SNAPSHOT_RUNNING,
};

struct sb_snapshot {
    struct sb_result *result; /* NULL if nothing is recorded yet */
    /* The rest is filled in only for SB_SNAPSHOT_RUNNING. */
    size_t process_count;
    size_t live_count; /* if there are any, the result covers only these */
    uint64_t quiet_ns; /* since this host's live processes last recorded anything; else 0 */
};

/* Reads the options' folders, of which one that is named twice counts once. Where detail was
 * dropped, the result comes from the saved totals, if they have all that was asked for. Returns 0
 * or a negative errno; the caller frees the result. */
int sb_take_snapshot(const struct sb_analysis_options *options, enum sb_snapshot_scope scope,
                     struct sb_snapshot *out, struct sb_error *error);

/* Lists the job that the options name, and notes any others among the partials. It fails only if
 * none of the folders has it. *out is to be freed either way. */
int sb_list_job(const struct sb_analysis_options *options, struct sb_folder *out,
                struct sb_partials *partials, struct sb_error *error);

/* How long after began_ns to analyse again: the period that was asked for, or so much longer that
 * the work since then is a fifth of it. */
uint64_t sb_period_after_work(uint64_t began_ns, uint64_t asked_ns);

/* Whether the process ran on this host. */
bool sb_process_is_local(const struct sb_process *process);
