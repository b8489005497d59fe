/* Runs the formats that are written while the recording is analysed. */
#pragma once

#include "cli/common/report_flags.h"
#include "report/export.h"

/* Analyses the recordings straight into a file, or with no path to standard output, and repeats the
 * analysis's warnings on standard error. Returns 0, or a negative errno with a file as it was. */
int sb_run_export(sb_exporter *exporter, char *const *folders, size_t folder_count,
                  const struct sb_report_request *request, const char *path,
                  struct sb_error *error);
