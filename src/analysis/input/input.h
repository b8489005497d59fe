/* The process that is being analysed: what every stage may know of it. */
#pragma once

#include "analysis/input/name_cache.h"
#include "analysis/input/options.h"
#include "recording/reader/definitions.h"

struct sb_input {
    const struct sb_definitions *definitions;
    const struct sb_analysis_options *options;
    struct sb_result *result;
    size_t process_index;
    /* Its entry in the result, which may move while other processes are read. */
    struct sb_process *process;
    /* The bounds that the report's filters set, on the recording's clock. */
    uint64_t from_ns;
    uint64_t to_ns;
    /* The latest time on record so far. */
    uint64_t now_ns;
    /* Of recent launches, as overhead.c follows it. 0 before the first. */
    uint64_t median_launch_ns;
    struct sb_name_cache names;
};
