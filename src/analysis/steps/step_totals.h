/* Takes any number of steps in order, holds each until it can be compared with its neighbours, and
 * adds it to the totals. */
#pragma once

#include "analysis/steps/drift.h"
#include "analysis/steps/slow_steps.h"
#include "analysis/summaries/quantiles.h"

#define SB_HELD_STEPS 128

/* All zeros but the causes is empty. */
struct sb_step_totals {
    const sb_cause_table *causes;
    struct sb_held_step {
        uint64_t at_ns;
        sb_cause_times times; /* empty if only its length is known */
    } held[SB_HELD_STEPS];
    uint64_t held_ns[SB_HELD_STEPS];
    size_t held_count;
    size_t held_counted; /* the oldest are only neighbours now */

    struct sb_steps steps; /* as far as it can be added up */
    bool has_settled;
    struct sb_quantiles quantiles;
    struct sb_breakdown warmup;
    struct sb_breakdown steady;
    struct sb_breakdown typical; /* the steady steps that are not slow */
    struct sb_slow_steps slow;
    struct sb_drift_watch drift;
};

/* `times` may be NULL. */
void sb_step_totals_add(struct sb_step_totals *totals, uint64_t at_ns, uint64_t ns,
                        const sb_cause_times *times);

/* Steps of which only the number and the whole time are known. */
void sb_step_totals_skip(struct sb_step_totals *totals, uint64_t at_ns, uint64_t ns,
                         uint64_t count);

/* Moves the outcome to `steps`, for the process with that index. */
void sb_step_totals_end(struct sb_step_totals *totals, size_t process, size_t most_slow_steps,
                        struct sb_steps *steps);
void sb_step_totals_free(struct sb_step_totals *totals);
