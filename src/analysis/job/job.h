/* What only shows across a job's processes. No two hosts' clocks are ever compared. */
#pragma once

#include "analysis/idle/lines.h"
#include "analysis/kernels/tally.h"
#include "analysis/ranks/account.h"
#include "analysis/timeline/operation.h"

struct sb_collective_share {
    size_t process;
    uint64_t count;
    uint64_t ns;
};

struct sb_collective_tally {
    const char *name;
    const struct sb_site *site;
    SB_LIST(struct sb_collective_share) shares;
};

/* All zeros is empty. */
struct sb_job {
    struct sb_index collective_index;
    SB_LIST(struct sb_collective_tally) collectives;
    sb_rank_accounts accounts;
    sb_steps_list steps; /* of each process that has any */
    struct sb_index idle_index;
    struct sb_idle_lines idle_lines;
    struct sb_kernel_tallies kernels;
};

/* Takes a resolved operation of the process being read. */
void sb_job_add_op(struct sb_job *job, size_t process, const struct sb_op *op);

/* Fills in the stalls' spreads, the shared GPUs and the collectives. */
void sb_job_finish(struct sb_job *job, struct sb_result *result);
void sb_job_free(struct sb_job *job);
