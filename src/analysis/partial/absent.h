/* Names the processes and ranks that a job's report has to do without. */
#pragma once

#include "analysis/partial/partials.h"

/* The partials must be sorted. */
void sb_note_absent_processes(struct sb_result *result, const struct sb_partials *partials);
