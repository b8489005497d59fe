/* From recordings to blame. */
#pragma once

#include "analysis/input/options.h"
#include "analysis/partial/partials.h"

/* Analyses the processes as one job. One that cannot be read is named in a note, unless none can.
 * Returns 0, or a negative errno with *out unchanged. */
int sb_analyse(const struct sb_process_files *processes, size_t process_count,
               const struct sb_analysis_options *options, struct sb_result **out,
               struct sb_error *error);

/* The same in steps, for a job of which some partials come from elsewhere. */
struct sb_analysis {
    struct sb_analysis_options options; /* what they point to must outlive it */
    struct sb_symbols *symbols;
    struct sb_partials partials;
};

struct sb_analysis *sb_analysis_open(const struct sb_analysis_options *options);

/* Adds those processes to the partials that are not there yet. */
void sb_analysis_read(struct sb_analysis *analysis, const struct sb_process_files *processes,
                      size_t process_count);

/* Moves what the partials know of binaries and sources into `symbols`. */
void sb_analysis_gather_symbols(struct sb_analysis *analysis);

/* Reads likewise, merges the partials, returns as sb_analyse does, and closes the analysis. */
int sb_analysis_finish(struct sb_analysis *analysis, const struct sb_process_files *processes,
                       size_t process_count, struct sb_result **out, struct sb_error *error);
void sb_analysis_close(struct sb_analysis *analysis);
