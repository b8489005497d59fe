/* Finds waits for the GPU that are no CUDA call, as in JAX: a thread blocks on a lock while work is
 * pending, and goes on when that ends. */
#pragma once

#include "analysis/blame/blamed.h"
#include "analysis/blame/observing.h"
#include "analysis/idle/samples.h"

struct sb_outside_wait {
    uint32_t thread;
    uint32_t stack;
    uint32_t range;
    uint64_t from_ns;
    uint64_t resumed_ns; /* by then the thread had gone on */
    struct sb_op *op;    /* the last that it waited for; held */
};

/* All zeros is empty. */
struct sb_outside_waits {
    SB_LIST(struct sb_outside_wait) found; /* in order of resumed_ns */
    size_t taken;
    SB_LIST(uint64_t) judged_ns; /* for each thread, the time up to which its samples are */
    uint64_t open_since_ns;      /* the start of the earliest that is not judged yet, or never */
    struct sb_index site_index;
    SB_LIST(int64_t)
    leads; /* for each line, how much more often it went on with the GPU than not */
};

/* Finds those that were over by a time, up to which the work's runs must have been found. Marks
 * their samples. */
void sb_find_outside_waits(struct sb_outside_waits *waits, struct sb_tracker *tracker,
                           struct sb_samples *samples, uint64_t until_ns, bool is_last);

/* The next that was over by a time, or NULL. It holds until more are looked for. */
const struct sb_outside_wait *sb_next_outside_wait(struct sb_outside_waits *waits, uint64_t by_ns);

/* Fills in `blamed`, whose lists must be empty, as if the wait were a call. */
void sb_blame_outside_wait(struct sb_tracker *tracker, struct sb_observing *observing,
                           const struct sb_outside_wait *wait, struct sb_blamed *blamed);

void sb_outside_waits_free(struct sb_outside_waits *waits);
