/* Analyses a running job's finished segments, and keeps each process under the size limit by
 * dropping the oldest of those. */
#pragma once

#include "analysis/analysis.h"

struct sb_folding;

/* `wanted` is what the report at exit is to cover. It and `folder` must outlive the folding. */
struct sb_folding *sb_folding_open(const char *folder, uint64_t max_bytes,
                                   const struct sb_analysis_options *wanted);

enum sb_folding_pace {
    SB_FOLDING_IDLE,
    SB_FOLDING_KEEPING_UP,
    SB_FOLDING_BEHIND,
};

/* Gives each process in the listing one turn. */
enum sb_folding_pace sb_folding_step(struct sb_folding *folding, const struct sb_folder *listing);

/* Saves the last summary, if detail was dropped, and frees the folding. Returns the result that was
 * wanted; or NULL if the folder must be analysed for it. */
struct sb_result *sb_folding_finish(struct sb_folding *folding);
