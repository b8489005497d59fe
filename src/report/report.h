/* The output formats. Each writes one result to a stream; the caller checks the stream's errors. */
#pragma once

#include "result/result.h"

#include <stdbool.h>
#include <stdio.h>

enum sb_grouping {
    SB_GROUP_AUTOMATIC, /* cause by cause, or by launching line where there are many */
    SB_GROUP_BY_LINE,
    SB_GROUP_BY_KERNEL,
    SB_GROUP_BY_RANGE,
};

struct sb_report_options {
    enum sb_grouping grouping;
    bool all; /* no limit of one screen */
    bool threads;
    bool stacks;
    bool fold_by_launch;
    bool colour;
    const char *folder; /* as a shell word, where the reader did not type it; else NULL */
};

void sb_report_text(const struct sb_result *result, const struct sb_report_options *options,
                    FILE *out);
void sb_report_html(const struct sb_result *result, const struct sb_report_options *options,
                    FILE *out);
void sb_report_json(const struct sb_result *result, const struct sb_report_options *options,
                    FILE *out);

/* The JSON Schema of that report. It ignores the result, which may be NULL. */
void sb_report_json_schema(const struct sb_result *result, const struct sb_report_options *options,
                           FILE *out);
