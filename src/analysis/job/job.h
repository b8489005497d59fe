/* What only shows across a job's processes. No two hosts' clocks are ever compared. */
#pragma once

#include "analysis/idle/lines.h"
#include "analysis/kernels/tally.h"
#include "analysis/operations/operation.h"
#include "analysis/ranks/account.h"

/* All zeros is empty. */
struct sb_job {
    sb_rank_accounts accounts;
    sb_steps_list steps; /* of each process that has any */
    struct sb_index idle_index;
    struct sb_idle_lines idle_lines;
    struct sb_kernel_tallies kernels;
};

/* Fills in the stalls' spreads, the shared GPUs and what ranks waited for. */
void sb_job_finish(struct sb_job *job, struct sb_result *result);
void sb_job_free(struct sb_job *job);
