/* When the GPU was at work: one run for each operation, exact with CUPTI and estimated from marks
 * otherwise. */
#pragma once

#include "analysis/kernels/run_times.h"
#include "analysis/timeline/tracker.h"

struct sb_work_run {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t enqueued_ns;
    uint32_t thread; /* and the stack, of the call that enqueued it */
    uint32_t stack;
};

/* All zeros is empty. */
struct sb_work_runs {
    SB_LIST(struct sb_work_run) found; /* by start; the caller takes them out */
    uint64_t last_sequence;            /* of the operations that have been looked at */
    SB_LIST(struct sb_op *) pending;   /* those of them that had not ended; held */
    struct sb_work_kinds kinds;
};

/* Adds the runs of what was enqueued up to a time, and sets those operations' worked_until_ns and
 * own. Work that is still pending runs to that time, and has another run in the next round. */
void sb_find_work_runs(struct sb_work_runs *runs, struct sb_tracker *tracker, uint64_t until_ns);

/* The first work that was enqueued after all of those, or NULL. */
const struct sb_op *sb_next_work(const struct sb_work_runs *runs, const struct sb_tracker *tracker);

void sb_work_runs_free(struct sb_work_runs *runs);
