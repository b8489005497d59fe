/* The present state of a running job, for `top` and `run --hang-after`. */
#pragma once

#include "result/result.h"

#include <stdio.h>

struct sb_live_options {
    size_t lines;     /* it writes no more */
    size_t columns;   /* 0 for the width of a report */
    uint64_t last_ns; /* the time that the result's stalls cover; 0 leaves them out */
    bool colour;
};

void sb_report_live(const struct sb_result *result, const struct sb_live_options *options,
                    FILE *out);
