/* Processes are listed by rank, but a running job's are met in any order. */
#pragma once

#include "analysis/job/job.h"

/* Sorts the result's processes and renumbers all that refers to them. Comes before the job is
 * finished. Returns the new index for each old one, which the caller frees. */
size_t *sb_order_processes(struct sb_result *result, struct sb_job *job);
