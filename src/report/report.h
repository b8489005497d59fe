/* The output formats. Each writes one result to a stream; the caller checks the stream's errors. */
#pragma once

#include "result/cause_rows.h"

#include <stdbool.h>
#include <stdio.h>

enum sb_folding {
    SB_FOLD_BY_WAIT,
    SB_FOLD_BY_LAUNCH,
    SB_FOLD_BY_IDLE,
};

struct sb_step_timelines;

struct sb_report_options {
    enum sb_grouping grouping;
    enum sb_folding folding;
    bool all;     /* no limit of one screen */
    bool kernels; /* the text is the GPU's time by kernel, and not the stalls */
    bool threads;
    bool stacks;
    bool colour;
    const char *folder; /* as a shell word, where the reader did not type it; else NULL */
    const struct sb_step_timelines *step_timelines; /* for the page; may be NULL */
    const char *run_label;                          /* for metrics; may be NULL */
    uint64_t written_unix_ns;                       /* for metrics that are kept fresh; else 0 */
};

void sb_report_text(const struct sb_result *result, const struct sb_report_options *options,
                    FILE *out);
void sb_report_html(const struct sb_result *result, const struct sb_report_options *options,
                    FILE *out);
void sb_report_json(const struct sb_result *result, const struct sb_report_options *options,
                    FILE *out);

/* The result may be NULL, for a job in which no process runs. */
void sb_report_openmetrics(const struct sb_result *result, const struct sb_report_options *options,
                           FILE *out);

/* The JSON Schema of that report. It ignores the result, which may be NULL. */
void sb_report_json_schema(const struct sb_result *result, const struct sb_report_options *options,
                           FILE *out);
