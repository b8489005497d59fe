/* Reads one process's files into a partial: at once, or in steps while the process runs. */
#pragma once

#include "analysis/partial/job_state.h"
#include "analysis/partial/partials.h"

#include <stdatomic.h>

/* Counts segments. Workers share it. */
struct sb_reading_progress {
    atomic_uint_least64_t done;
    uint64_t total;
};

struct sb_process_reading;

/* The options and the symbols must outlive it. */
struct sb_process_reading *sb_reading_open(const char *prefix,
                                           const struct sb_analysis_options *options,
                                           struct sb_symbols *symbols);

/* Reads on through all but the last of so many segments. Returns false once the files have turned
 * out to be damaged. */
bool sb_reading_advance(struct sb_process_reading *reading, uint32_t segment_count);

/* Reads the rest, adds the partial or what went wrong to `partials`, and closes the reading.
 * `progress` may be NULL. */
void sb_reading_finish(struct sb_process_reading *reading, uint32_t segment_count,
                       struct sb_reading_progress *progress, struct sb_partials *partials);

/* The same for a job's only process, whose partial is the job's state and need not be packed. */
struct sb_job_state sb_reading_finish_alone(struct sb_process_reading *reading,
                                            uint32_t segment_count,
                                            struct sb_reading_progress *progress,
                                            struct sb_partials *partials);

/* Adds only who the process is to `identities`; or, if that cannot be read, why to `partials`. */
void sb_read_identity(const struct sb_process_files *files, struct sb_partials *identities,
                      struct sb_partials *partials);

/* Has what an observer is told of last as long as `result`. Nothing else may use that meanwhile. */
void sb_reading_share_names(struct sb_process_reading *reading, struct sb_result *result);

void sb_reading_close(struct sb_process_reading *reading);
