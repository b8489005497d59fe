/* One report from folders that lie on several hosts: each host's part, and the whole. */
#pragma once

#include "analysis/analysis.h"

/* Analyses the job in the options' folders, and appends the saved partials. Where some processes
 * ran on this host it leaves the others to theirs. A failure becomes a note among the partials. */
void sb_read_this_host(const struct sb_analysis_options *options, const char *host, sb_bytes *out);

void sb_note_failed_host(struct sb_partials *partials, const char *host, const char *why);

/* For an analysis to which the hosts' partials were added. Returns as sb_analysis_finish does. */
int sb_finish_gathering(struct sb_analysis *analysis, struct sb_result **out,
                        struct sb_error *error);
