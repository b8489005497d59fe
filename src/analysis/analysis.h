/* From recordings to blame. */
#pragma once

#include "analysis/input/options.h"
#include "result/result.h"
#include "support/error.h"

/* Analyses the processes as one job. Returns 0, or a negative errno with *out unchanged. */
int sb_analyse(const struct sb_process_files *processes, size_t process_count,
               const struct sb_analysis_options *options, struct sb_result **out,
               struct sb_error *error);

/* The same analysis in steps, for a job that is still running. What the options point to must
 * outlive it, and last_ns must be 0. */
struct sb_analysis;

struct sb_analysis *sb_analysis_open(const struct sb_analysis_options *options);

/* Reads on through all but the process's last segment; or through all, letting go of its memory, if
 * it has ended. After a negative errno, the analysis can only be closed. */
int sb_analysis_advance(struct sb_analysis *analysis, const struct sb_process_files *files,
                        bool has_ended, struct sb_error *error);

/* Reads what remains of the processes, returns as sb_analyse does, and closes the analysis. */
int sb_analysis_finish(struct sb_analysis *analysis, const struct sb_process_files *processes,
                       size_t process_count, struct sb_result **out, struct sb_error *error);
void sb_analysis_close(struct sb_analysis *analysis);
