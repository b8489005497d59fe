/* Processes are listed by rank, but a running job's are met in any order. */
#pragma once

#include "analysis/job/job.h"

/* By rank, host, pid and start. Processes outside a job come last. */
int sb_compare_processes(const struct sb_process *left, const struct sb_process *right);

/* Sorts the result's processes and renumbers all that refers to them. Comes before the job is
 * finished. */
void sb_order_processes(struct sb_result *result, struct sb_job *job);
