/* Applies --range to a saved report, which no longer has the single calls. */
#pragma once

#include "analysis/result.h"

/* Keeps the stalls and findings inside the range. Only what diff and check read is brought in
 * line: a stall's count, total, causes and range. */
void sb_keep_range(struct sb_result *result, const char *range);
