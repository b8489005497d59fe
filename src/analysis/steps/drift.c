#include "analysis/steps/drift.h"

#include "analysis/steps/step_times.h"

#include <stdlib.h>

#define LEAST_STEPS 32
#define BATCH_STEPS 16
#define MAX_PARTS 6

/* The run's first and last tenths must differ by a quarter, and by more than clocks wander. */
#define END_ONE_IN 10
#define LEAST_END_STEPS 8
#define LEAST_CHANGE_ONE_IN 4
#define LEAST_CHANGE_NS (200 * SB_US)
#define LEAST_CHANGE_RANGES 4

static void add_to(struct sb_mean_step *mean, const sb_cause_times *times)
{
    sb_breakdown_add_all(&mean->sum, times);
    mean->count++;
}

static void sample(struct sb_drift_watch *watch, uint64_t ns)
{
    if (watch->count++ % (1ULL << watch->stride_bits))
        return;
    if (watch->samples_ns.count == SB_MAX_STEP_TIMES) {
        watch->samples_ns.count /= 2;
        for (size_t i = 0; i < watch->samples_ns.count; i++)
            watch->samples_ns.items[i] = watch->samples_ns.items[2 * i];
        watch->stride_bits++;
    }
    *SB_APPEND(watch->samples_ns) = ns;
}

void sb_drift_add(struct sb_drift_watch *watch, uint64_t ns, const sb_cause_times *times)
{
    sample(watch, ns);
    if (watch->first.count < BATCH_STEPS)
        add_to(&watch->first, times);
    if (watch->latest[0].count == BATCH_STEPS) {
        struct sb_mean_step spare = watch->latest[1];
        watch->latest[1] = watch->latest[0];
        sb_breakdown_clear(&spare.sum);
        watch->latest[0] = (struct sb_mean_step){.sum = spare.sum};
    }
    add_to(&watch->latest[0], times);
}

/* The change must have lasted: the run's outer quarters hardly overlap either. */
static bool has_grown(struct sb_quartiles from, struct sb_quartiles to,
                      struct sb_quartiles from_quarter, struct sb_quartiles to_quarter)
{
    uint64_t range_ns = sb_max(from.p75_ns - from.p25_ns, to.p75_ns - to.p25_ns);
    uint64_t least_ns = sb_max(sb_max(from.median_ns / LEAST_CHANGE_ONE_IN, LEAST_CHANGE_NS),
                               LEAST_CHANGE_RANGES * range_ns);
    return to.median_ns >= from.median_ns + least_ns && to_quarter.p25_ns > from_quarter.p75_ns;
}

void sb_drift_report(const struct sb_drift_watch *watch, const sb_cause_table *causes,
                     struct sb_steps *steps)
{
    const uint64_t *ns = watch->samples_ns.items;
    size_t count = watch->samples_ns.count;
    if (count < LEAST_STEPS)
        return;
    size_t end = sb_max(count / END_ONE_IN, LEAST_END_STEPS);
    struct sb_quartiles first = sb_quartiles_of(ns, end);
    struct sb_quartiles last = sb_quartiles_of(ns + count - end, end);
    struct sb_quartiles early = sb_quartiles_of(ns, count / 4);
    struct sb_quartiles late = sb_quartiles_of(ns + count - count / 4, count / 4);
    bool grew = has_grown(first, last, early, late);
    if (!grew && !has_grown(last, first, late, early))
        return;

    const struct sb_mean_step *latest = &watch->latest[watch->latest[0].count < BATCH_STEPS / 2];
    const struct sb_mean_step *longer = grew ? latest : &watch->first;
    uint64_t change_ns = grew ? last.median_ns - first.median_ns : first.median_ns - last.median_ns;
    sb_cause_times change = {0};
    sb_add_excess(causes, &longer->sum.times, longer->count, grew ? &watch->first : latest,
                  change_ns, &change);
    steps->has_drift = true;
    steps->drift = (struct sb_step_drift){first.median_ns, last.median_ns,
                                          sb_parts_of(causes, &change, change_ns, MAX_PARTS)};
    free(change.items);
}

void sb_drift_free(struct sb_drift_watch *watch)
{
    free(watch->samples_ns.items);
    sb_breakdown_free(&watch->first.sum);
    sb_breakdown_free(&watch->latest[0].sum);
    sb_breakdown_free(&watch->latest[1].sum);
}
