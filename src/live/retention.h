/* Keeps this host's processes under the size limit for `run`, and has its report ready at exit. */
#pragma once

#include "analysis/analysis.h"

struct sb_retention;

/* `wanted` is what the report at exit is to cover. It and `folder` must outlive the retention. */
struct sb_retention *sb_retention_open(const char *folder, uint64_t max_bytes,
                                       const struct sb_analysis_options *wanted);

enum sb_retention_state {
    SB_RETENTION_IDLE,
    SB_RETENTION_KEEPING_UP,
    SB_RETENTION_BEHIND,
};

/* Gives each process in the listing one turn. */
enum sb_retention_state sb_retention_step(struct sb_retention *retention,
                                          const struct sb_folder *listing);

/* Saves the last totals and the summary, if detail was dropped, and frees the retention. Returns
 * the result that was wanted; or NULL if the folder must be analysed for it. */
struct sb_result *sb_retention_finish(struct sb_retention *retention);
