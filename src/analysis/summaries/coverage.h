/* Says what the size limit kept out of a report. */
#pragma once

#include "analysis/input/options.h"
#include "result/result.h"

void sb_note_coverage(struct sb_result *result, const struct sb_analysis_options *options);

/* For totals that were saved `behind_ns` before the recording's end. */
void sb_note_summary_behind(struct sb_result *result, uint64_t behind_ns);
