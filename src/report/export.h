/* The formats that need every call, and so are written while the recording is analysed. */
#pragma once

#include "analysis/input/observer.h"
#include "report/report.h"

struct sb_export {
    struct sb_observer observer; /* for the analysis's options */
    bool needs_stacks;
    bool needs_samples;
    /* Writes the rest, and frees the observer's data. The result is NULL if the analysis failed. */
    void (*finish)(void *data, const struct sb_result *result);
};

/* The caller checks the stream's errors. */
typedef struct sb_export sb_exporter(const struct sb_report_options *options, FILE *out);

sb_exporter sb_export_perfetto;
sb_exporter sb_export_folded;
