/* Brings the totals in line with the job's final range labels, adding up what then falls together.
 */
#pragma once

#include "analysis/summaries/totals.h"

/* After the last call, and before ranking. `wanted` is --range's, or NULL. */
void sb_settle_ranges(struct sb_tallies *tallies, const char *wanted);

/* After that, once all the findings are there. */
void sb_settle_finding_ranges(struct sb_tallies *tallies);
