/* From what the user named, recordings or a saved JSON report, to one result. */
#pragma once

#include "analysis/analysis.h"

/* Takes a snapshot of the job in the folders, with a progress line if that is slow. Returns 0 or a
 * negative errno. */
int sb_analyse_folders(char *const *paths, size_t path_count,
                       const struct sb_analysis_options *options, struct sb_result **out,
                       struct sb_error *error);

/* The paths are folders, or one JSON report. Returns 0, or a negative errno, as for options that
 * need a recording when there is only a report. */
int sb_read_input(char *const *paths, size_t path_count, const struct sb_analysis_options *options,
                  struct sb_result **out, struct sb_error *error);

/* Whether the path would be read as a JSON report. */
bool sb_names_a_report(const char *path);

/* For diff and check, which can do with less: on a report, --range is applied as far as they need,
 * and the other options are ignored. */
int sb_read_for_comparing(char *const *paths, size_t path_count,
                          const struct sb_analysis_options *options, struct sb_result **out,
                          struct sb_error *error);

/* The first of those other options that is set, or NULL. */
const char *sb_flag_that_needs_a_recording(const struct sb_analysis_options *options);

/* A sentence on why the result has no stalls. */
const char *sb_why_no_calls(const struct sb_result *result);
