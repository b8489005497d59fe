/* What a process's pass leaves behind, which is called a partial. A job's is its processes' merged
 * in order of rank, and only then do the steps run that compare them. */
#pragma once

#include "analysis/findings/kernel_code.h"
#include "analysis/job/job.h"
#include "analysis/summaries/totals.h"

/* Each field here, or in the result that `tallies` points to, needs a row in this folder's tables
 * if a pass fills it in. */
struct sb_job_state {
    struct sb_tallies tallies;
    struct sb_job job;
    struct sb_nominees nominees;
};

/* With an empty result, which only borrows the symbols. */
struct sb_job_state sb_job_state_begin(struct sb_symbols *symbols);

/* Frees the result too, unless the caller has taken it and left NULL. */
void sb_job_state_free(struct sb_job_state *state);
