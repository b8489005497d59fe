/* Says what the size limit kept out of a report. */
#pragma once

#include "result/result.h"

void sb_note_coverage(struct sb_result *result);

/* For totals that were saved `behind_ns` before the recording's end. */
void sb_note_summary_behind(struct sb_result *result, uint64_t behind_ns);
