/* Tells threads that merely watch the GPU, as watchdogs do, from those that wait for it. */
#pragma once

#include "analysis/summaries/totals.h"
#include "analysis/timeline/tracker.h"

/* Once all of the process's calls are in its totals. */
void sb_find_background_threads(struct sb_tracker *tracker, struct sb_totals *process_totals);
