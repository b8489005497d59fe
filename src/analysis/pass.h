/* One process's pass: its stages, side by side. Only the code that drives them sees it whole. */
#pragma once

#include "analysis/blame/observing.h"
#include "analysis/findings/registry.h"
#include "analysis/grouping.h"
#include "analysis/job/job.h"
#include "analysis/summaries/added_time.h"
#include "analysis/summaries/devices.h"
#include "analysis/summaries/waiting.h"
#include "analysis/timeline/range_tracker.h"

struct sb_pass {
    struct sb_input input;
    struct sb_ranges *ranges;
    struct sb_tracker tracker;
    struct sb_call_grouping grouping;
    struct sb_totals totals;
    struct sb_devices devices;
    struct sb_kernel_counter kernels;
    struct sb_exit_watch exit;
    struct sb_added_time added;
    struct sb_rules *rules;
    struct sb_observing *observing; /* NULL if there is no observer */
    struct sb_idling *idling;
    struct sb_stepping *stepping;
    struct sb_rank_pass *rank;
    struct sb_job *job;

    /* The sequence of the last operation whose duration has been learnt from. */
    uint64_t studied_ops;
    /* How many activity records must be held before the window next tries to let some go. */
    size_t next_room_at_activities;
    bool takes_activities;
    bool cupti_traces; /* even if its activity records are ignored */
};
