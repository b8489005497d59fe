/* Applies --range to a saved report, which no longer has the single calls. */
#pragma once

#include "result/result.h"
#include "support/error.h"

/* Keeps the stalls and findings inside the range. Only what diff and check read is brought in
 * line: a stall's count, total, causes and range. Returns 0, or a negative errno if the report at
 * `path` has the range only in a rolled-up name. */
int sb_keep_range(struct sb_result *result, const char *path, const char *range,
                  struct sb_error *error);
