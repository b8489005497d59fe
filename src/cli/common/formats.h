/* The formats of a report, and where it goes. */
#pragma once

#include "analysis/input/options.h"
#include "cli/common/exporting.h"
#include "cli/common/output.h"

struct sb_format {
    const char *name;
    const char *other_names;
    const char *suffixes;     /* of the files that -o takes to be in this format */
    sb_report_writer *writer; /* or else: */
    sb_exporter *exporter;
    bool shows_stacks;
};

/* Returns 0 or -EINVAL. */
int sb_find_format(const char *name, const struct sb_format **out, struct sb_error *error);

/* Text, unless its suffix says otherwise. `path` may be NULL. */
const struct sb_format *sb_format_for_file(const char *path);

/* Adds what the format wants of the analysis. */
void sb_ask_for_format(const struct sb_format *format, struct sb_analysis_options *options);

/* Fails if writing there would damage a recording. In both, a NULL path is standard output. */
int sb_check_output_path(const char *path, struct sb_error *error);
int sb_write_report(sb_report_writer *writer, const struct sb_result *result,
                    struct sb_report_options options, const char *path, struct sb_error *error);
