/* Walks along a process's time, just ahead of blame, and sorts it into the parts of its account.
 * The idle part is left as gaps, each with the thread to blame. */
#pragma once

#include "analysis/idle/runs.h"
#include "analysis/timeline/range_tracker.h"

struct sb_gap {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t number; /* the same in the pieces that start-up calls or filters cut one into */
    /* The call that ended it. Its stack is 0 if that was not in sight. */
    uint64_t enqueued_ns;
    uint32_t thread;
    uint32_t stack;
};

struct sb_surveyed_thread {
    SB_LIST(struct sb_gap) gaps; /* that it is to blame for, in order */
    size_t charged;              /* how many of them are done with */
    uint32_t served;             /* for a framework's worker, the thread that hands it its work */
    bool feeds;                  /* it gives the GPU work, itself or through a worker */
};

/* All zeros but the pointers is one that has not begun. */
struct sb_survey {
    struct sb_tracker *tracker;
    struct sb_ranges *ranges;
    struct sb_work_runs runs;
    SB_LIST(struct sb_surveyed_thread) threads;
    struct sb_account account; /* but for gpu_idle_ns, and only what the filters let through */

    uint64_t first_call_ns; /* 0 until there is one */
    uint64_t reached_ns;
    uint64_t busy_until_ns;
    uint64_t gap_count;
    uint32_t feeder; /* the last thread to give the GPU work that is no worker */
    SB_LIST(struct sb_interval) startups;
    size_t next_startup;
};

/* The calls that returned by then must still be in the window, unless an earlier round had them. */
void sb_survey_until(struct sb_survey *survey, uint64_t until_ns, bool is_last);

static inline struct sb_surveyed_thread *sb_surveyed_thread(struct sb_survey *survey,
                                                            uint32_t thread)
{
    return SB_ITEM_AT(survey->threads, thread);
}

void sb_survey_free(struct sb_survey *survey);
