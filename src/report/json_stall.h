/* One item of the JSON report's `stalls`. */
#pragma once

#include "analysis/result.h"

#include <jansson.h>

json_t *sb_json_stall(const struct sb_result *result, const struct sb_stall *stall);
