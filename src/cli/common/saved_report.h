/* The text report that ends a run: on stderr, and as report.txt in the recording's folder. */
#pragma once

#include "report/report.h"

#define SB_REPORT_NAME "report.txt"

/* For `run`: a report.txt that is there already is not its own. */
void sb_announce_report(const struct sb_result *result, struct sb_report_options options,
                        const char *folder);

/* For a folder that gets a report at each of several exits. It replaces the last one of the same
 * run, and keeps another run's under a new name. Returns false, having done nothing, if that very
 * report was announced already. */
bool sb_announce_latest_report(const struct sb_result *result, const char *folder, uint64_t run_id);

/* Whether one was saved at that time of day or later. */
bool sb_was_reported_since(const char *folder, uint64_t unix_ns);
