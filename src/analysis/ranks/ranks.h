/* The job's step: from the ranks' accounts alone, says who held the job up and who is missing. */
#pragma once

#include "analysis/ranks/chains.h"

/* Fills in the result's collectives, stragglers, missing and rank_waits. It needs the processes,
 * the shared GPUs, and the steps if there are any. The findings must not be merged yet, as it drops
 * some. */
void sb_judge_ranks(sb_rank_accounts *accounts, struct sb_result *result);

/* Its parts. */
void sb_list_collectives(const struct sb_job_ranks *job, const struct sb_chains *chains);
void sb_list_missing(const struct sb_job_ranks *job);
void sb_drop_held_up_findings(struct sb_result *result);
void sb_tabulate_waits(const struct sb_job_ranks *job, const struct sb_chains *chains);
