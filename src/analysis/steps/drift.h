/* Whether steps became longer or shorter in the course of a run, and by what. */
#pragma once

#include "analysis/steps/breakdown.h"

/* All zeros is empty. */
struct sb_drift_watch {
    uint64_t count;
    unsigned stride_bits;         /* one step in two to this power is sampled */
    SB_LIST(uint64_t) samples_ns; /* evenly over the run */
    struct sb_mean_step first;
    struct sb_mean_step latest[2]; /* the batch that is filling, and the one before it */
};

/* Each steady step that is not slow, in order. */
void sb_drift_add(struct sb_drift_watch *watch, uint64_t ns, const sb_cause_times *times);
void sb_drift_report(const struct sb_drift_watch *watch, const sb_cause_table *causes,
                     struct sb_steps *steps);
void sb_drift_free(struct sb_drift_watch *watch);
