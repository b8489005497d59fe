/* Follows where the thread that feeds the GPU is, so that an absent rank can be placed. */
#pragma once

#include "analysis/ranks/account.h"
#include "analysis/timeline/tracker.h"
#include "recording/reader/record.h"

/* All zeros is empty. */
struct sb_whereabouts {
    uint32_t thread;
    uint32_t call_stack; /* of its latest call */
    struct sb_host_sample_record sample;
    struct sb_extra_cause stay; /* so far; `ns` is 0 if no sample has come since that call */
    struct sb_extra_cause longest_stay;
    uint64_t seen_ns;
};

void sb_whereabouts_take_record(struct sb_whereabouts *whereabouts, struct sb_input *input,
                                const union sb_record *record);

/* Where it was when the recording ended. Open calls must have been listed in the result. */
struct sb_extra_cause sb_last_whereabouts(struct sb_whereabouts *whereabouts,
                                          struct sb_input *input);
