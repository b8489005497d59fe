/* Makes a job's steps from its processes'. */
#pragma once

#include "result/result.h"

/* How many points each of so many processes has in its series. */
size_t sb_points_for_each(size_t processes);

/* `job` is in order of process, and the result takes lists from it. `wanted` is the value of
 * --step, or NULL. */
void sb_finish_steps(sb_steps_list *job, const char *wanted, struct sb_result *result);
