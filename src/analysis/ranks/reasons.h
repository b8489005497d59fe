/* Says what a late rank did that its peers did not. */
#pragma once

#include "analysis/ranks/lateness.h"

/* Fills in the reason and the causes, from the cost. */
void sb_explain_straggler(const struct sb_job_ranks *job, const struct sb_late *late,
                          struct sb_straggler *straggler);
