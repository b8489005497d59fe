#include "analysis/steps/step_totals.h"

#include "analysis/steps/series.h"
#include "analysis/steps/step_times.h"

#include <stdlib.h>
#include <string.h>

#define MAX_TYPICAL_PARTS 32
#define MAX_WARMUP_PARTS 8
#define LEAST_STEPS_TO_JUDGE 5

/* Less extra time is jitter, unless it is work that other steps do not do; and so is the longer
 * time, if the thread had no core or nothing is known of it. */
#define JITTER_NS (10 * SB_MS)
#define LOST_CORE_NS (50 * SB_MS)

static uint64_t idle_ns_of(const sb_cause_table *causes, const sb_cause_times *times)
{
    uint64_t ns = 0;
    SB_EACH (time, *times)
        ns += causes->items[time->cause].shown.on_host && time->cause ? time->ns : 0;
    return ns;
}

/* Returns its idle time. */
static uint64_t count_step(struct sb_step_totals *totals, size_t place)
{
    const struct sb_held_step *step = &totals->held[place];
    uint64_t ns = totals->held_ns[place];
    uint64_t index = totals->steps.count++;
    uint64_t idle_ns = sb_min(idle_ns_of(totals->causes, &step->times), ns);
    sb_series_add(
        &totals->steps.series,
        (struct sb_step_point){index, 1, step->at_ns, ns, idle_ns, ns, ns, index, step->at_ns},
        SB_MAX_STEP_POINTS);
    return idle_ns;
}

static void drop_oldest(struct sb_step_totals *totals, size_t count)
{
    totals->held_count -= count;
    for (size_t i = 0; i < totals->held_count; i++) {
        struct sb_held_step spare = totals->held[i];
        totals->held[i] = totals->held[i + count];
        totals->held[i + count] = spare;
    }
    memmove(totals->held_ns, totals->held_ns + count, totals->held_count * sizeof *totals->held_ns);
}

static void set_warmup_apart(struct sb_step_totals *totals)
{
    struct sb_steps *steps = &totals->steps;
    steps->warmup_count = sb_count_warmup(totals->held_ns, totals->held_count);
    for (size_t i = 0; i < steps->warmup_count; i++) {
        count_step(totals, i);
        steps->warmup_ns += totals->held_ns[i];
        sb_breakdown_add_all(&totals->warmup, &totals->held[i].times);
    }
    drop_oldest(totals, steps->warmup_count);
    steps->steady_at_ns = totals->held[0].at_ns;
    totals->has_settled = true;
}

/* Any machine holds a thread up for a while now and then, in whatever it happens to be doing. */
static bool is_jitter(const sb_cause_table *causes, const struct sb_cause_time *largest,
                      const struct sb_mean_step *mean, uint64_t extra_ns)
{
    const struct sb_extra_cause *cause = &causes->items[largest->cause].shown;
    if (cause->on_host && !cause->activity &&
        (cause->host_kind == SB_HOST_DESCHEDULED || !largest->cause))
        return extra_ns < LOST_CORE_NS;
    bool is_deliberate = !cause->on_host || cause->activity || cause->host_kind == SB_HOST_GC;
    bool is_new = !sb_breakdown_ns(&mean->sum, largest->cause) && largest->ns > extra_ns / 2;
    return extra_ns < JITTER_NS && !(is_deliberate && is_new);
}

/* Returns false if it is only jitter. */
static bool explain_slow_step(struct sb_step_totals *totals, size_t place,
                              struct sb_quartiles around)
{
    struct sb_mean_step mean = {0};
    size_t end = sb_min(place + SB_STEP_NEIGHBOURS + 1, totals->held_count);
    for (size_t i = sb_minus_or_zero(place, SB_STEP_NEIGHBOURS); i < end; i++) {
        if (totals->held_ns[i] < around.p25_ns || totals->held_ns[i] > around.p75_ns ||
            !totals->held[i].times.count)
            continue;
        sb_breakdown_add_all(&mean.sum, &totals->held[i].times);
        mean.count++;
    }
    struct sb_slow_step step = {.index = totals->steps.count - 1,
                                .at_ns = totals->held[place].at_ns,
                                .ns = totals->held_ns[place],
                                .extra_ns = totals->held_ns[place] - around.median_ns};
    sb_cause_times extra = {0};
    sb_add_excess(totals->causes, &totals->held[place].times, 1, &mean, step.extra_ns, &extra);
    bool is_slow = extra.count && !is_jitter(totals->causes, extra.items, &mean, step.extra_ns);
    if (is_slow)
        sb_slow_steps_add(&totals->slow, totals->causes, step, &extra);
    free(extra.items);
    sb_breakdown_free(&mean.sum);
    return is_slow;
}

/* No step below `suspect_ns` can be slow, which saves sorting its neighbours. */
static void count_steady(struct sb_step_totals *totals, size_t place, uint64_t suspect_ns)
{
    const sb_cause_times *times = &totals->held[place].times;
    uint64_t ns = totals->held_ns[place];
    totals->steps.gpu_idle_ns += count_step(totals, place);
    totals->steps.steady_ns += ns;
    sb_quantiles_add(&totals->quantiles, ns);
    sb_breakdown_add_all(&totals->steady, times);
    if (ns >= suspect_ns && totals->held_count >= LEAST_STEPS_TO_JUDGE) {
        struct sb_quartiles around = sb_neighbours_of(totals->held_ns, totals->held_count, place);
        if (ns >= sb_slow_from_ns(around) && explain_slow_step(totals, place, around))
            return;
    }
    if (!times->count)
        return;
    sb_breakdown_add_all(&totals->typical, times);
    sb_drift_add(&totals->drift, ns, times);
}

/* Leaves the newest `waiting` steps for later. */
static void count_held(struct sb_step_totals *totals, size_t waiting)
{
    if (!totals->has_settled)
        set_warmup_apart(totals);
    uint64_t least_ns = SB_NEVER;
    for (size_t i = 0; i < totals->held_count; i++)
        least_ns = sb_min(least_ns, totals->held_ns[i]);
    uint64_t suspect_ns = sb_slow_from_ns((struct sb_quartiles){least_ns, least_ns, least_ns});
    for (; totals->held_counted + waiting < totals->held_count; totals->held_counted++)
        count_steady(totals, totals->held_counted, suspect_ns);
    size_t unneeded = sb_minus_or_zero(totals->held_counted, SB_STEP_NEIGHBOURS);
    drop_oldest(totals, unneeded);
    totals->held_counted -= unneeded;
}

void sb_step_totals_add(struct sb_step_totals *totals, uint64_t at_ns, uint64_t ns,
                        const sb_cause_times *times)
{
    if (totals->held_count == SB_HELD_STEPS)
        count_held(totals, SB_STEP_NEIGHBOURS);
    struct sb_held_step *step = &totals->held[totals->held_count];
    totals->held_ns[totals->held_count++] = ns;
    step->at_ns = at_ns;
    step->times.count = 0;
    for (size_t i = 0; times && i < times->count; i++)
        *SB_APPEND(step->times) = times->items[i];
}

void sb_step_totals_skip(struct sb_step_totals *totals, uint64_t at_ns, uint64_t ns, uint64_t count)
{
    count_held(totals, 0);
    uint64_t index = totals->steps.count;
    uint64_t mean_ns = ns / count;
    sb_series_add(
        &totals->steps.series,
        (struct sb_step_point){index, count, at_ns, ns, 0, mean_ns, mean_ns, index, at_ns},
        SB_MAX_STEP_POINTS);
    totals->steps.count += count;
    totals->steps.steady_ns += ns;
}

void sb_step_totals_end(struct sb_step_totals *totals, size_t process, size_t most_slow_steps,
                        struct sb_steps *steps)
{
    count_held(totals, 0);
    *steps = totals->steps;
    totals->steps = (struct sb_steps){0};
    steps->process = process;
    steps->p25_ns = sb_quantile(&totals->quantiles, 25);
    steps->median_ns = sb_quantile(&totals->quantiles, 50);
    steps->p75_ns = sb_quantile(&totals->quantiles, 75);
    steps->p99_ns = sb_quantile(&totals->quantiles, 99);
    steps->max_ns = totals->quantiles.max_ns;
    steps->typical =
        sb_parts_of(totals->causes, &totals->typical.times, steps->median_ns, MAX_TYPICAL_PARTS);
    steps->warmup =
        sb_parts_of(totals->causes, &totals->warmup.times, steps->warmup_ns, MAX_WARMUP_PARTS);
    sb_slow_steps_report(&totals->slow, totals->causes, most_slow_steps, steps);
    sb_drift_report(&totals->drift, totals->causes, steps);
}

void sb_step_totals_free(struct sb_step_totals *totals)
{
    for (size_t i = 0; i < SB_HELD_STEPS; i++)
        free(totals->held[i].times.items);
    sb_steps_clear(&totals->steps);
    sb_quantiles_free(&totals->quantiles);
    sb_breakdown_free(&totals->warmup);
    sb_breakdown_free(&totals->steady);
    sb_breakdown_free(&totals->typical);
    sb_slow_steps_free(&totals->slow);
    sb_drift_free(&totals->drift);
}
