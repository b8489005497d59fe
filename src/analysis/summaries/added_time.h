/* Adds up what recording cost a process: each call's estimated overhead, less that which only made
 * a later wait for the GPU shorter. */
#pragma once

#include "analysis/input/input.h"
#include "recording/reader/reader.h"

struct sb_added_by_thread {
    enum sb_action action; /* of its latest call */
    uint64_t entry_ns;
    uint64_t returned_ns;
    uint64_t since_launch_ns; /* added since it entered a launch, but for marks */
    uint64_t at_stake_ns;     /* behind_ns, as its wait began */
};

/* All zeros at first. */
struct sb_added_time {
    SB_LIST(struct sb_added_by_thread) threads;
    uint32_t latest_thread; /* that began a call */
    uint64_t pending_marks;
    uint64_t behind_ns; /* added since the GPU was last known to keep up */
    bool has_waited;    /* and has been given nothing since */
};

/* Takes a call, a return or a late mark, and counts it in the process if it is selected. `cupti`
 * says whether CUPTI was tracing at the time. */
void sb_add_time_of(struct sb_added_time *added, struct sb_input *input, uint32_t thread,
                    const union sb_record *record, bool is_selected, bool cupti);

void sb_added_time_progress(struct sb_added_time *added, const struct sb_progress_record *progress);
