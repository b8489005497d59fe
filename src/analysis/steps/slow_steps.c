#include "analysis/steps/slow_steps.h"

#include <stdlib.h>

#define MAX_GROUPS 32
#define MAX_PARTS 8

/* Slow steps come each so many if there are this many, and this part of the intervals agree. */
#define LEAST_REGULAR 3
#define REGULAR_PERCENT 60
#define INTERVALS_COUNTED 4

/* Extra time counts from the run's median, unless the steps around differed from that by more. */
#define NEAR_MEDIAN_ONE_IN 4

struct sb_kept_slow_step {
    struct sb_slow_step step;
    size_t group;
};

struct main_cause {
    const struct sb_site *site;
    enum sb_host_activity activity;
    enum sb_host_kind interruption; /* what can strike at any line, or else SB_HOST_COMPUTE */
};

struct sb_slow_tally {
    struct main_cause cause;
    struct sb_slow_group group;
    uint64_t total_ns;
    struct sb_breakdown extra;
    size_t kept;
    struct {
        uint64_t steps;
        uint64_t count;
    } intervals[INTERVALS_COUNTED]; /* the most frequent, as Misra and Gries find them */
};

static struct main_cause cause_of(const struct sb_extra_cause *part)
{
    if (part->on_host && !part->activity &&
        (part->host_kind == SB_HOST_GC || part->host_kind == SB_HOST_DESCHEDULED))
        return (struct main_cause){.interruption = part->host_kind};
    return (struct main_cause){.site = part->site, .activity = part->activity};
}

static bool is_same(struct main_cause a, struct main_cause b)
{
    return a.site == b.site && a.activity == b.activity && a.interruption == b.interruption;
}

/* A checkpoint copies, computes and writes, all at one line. */
static struct main_cause main_cause_of(const sb_step_causes *parts)
{
    struct main_cause best = {0};
    uint64_t best_ns = 0;
    SB_EACH (part, *parts) {
        uint64_t ns = 0;
        SB_EACH (other, *parts)
            ns += other->site && is_same(cause_of(part), cause_of(other)) ? other->ns : 0;
        if (ns > best_ns) {
            best = cause_of(part);
            best_ns = ns;
        }
    }
    return best;
}

bool sb_same_main_cause(const sb_step_causes *causes, const sb_step_causes *others)
{
    return is_same(main_cause_of(causes), main_cause_of(others));
}

static void count_interval(struct sb_slow_tally *tally, uint64_t steps)
{
    size_t least = 0;
    for (size_t i = 0; i < INTERVALS_COUNTED; i++) {
        if (tally->intervals[i].steps == steps) {
            tally->intervals[i].count++;
            return;
        }
        least = tally->intervals[i].count < tally->intervals[least].count ? i : least;
    }
    if (tally->intervals[least].count <= 1) {
        tally->intervals[least].steps = steps;
        tally->intervals[least].count = 1;
    } else {
        tally->intervals[least].count--;
    }
}

/* The last group is for all causes that found no room. */
static struct sb_slow_tally *tally_for(struct sb_slow_steps *slow, struct main_cause cause)
{
    SB_EACH (tally, slow->groups)
        if (is_same(tally->cause, cause))
            return tally;
    if (slow->groups.count == MAX_GROUPS)
        return &slow->groups.items[MAX_GROUPS - 1];
    struct sb_slow_tally *tally = SB_APPEND(slow->groups);
    tally->cause = cause;
    return tally;
}

/* Each cause keeps its slowest step, however many slower ones others have. */
static void drop_least(struct sb_slow_steps *slow)
{
    struct sb_kept_slow_step *least = NULL;
    SB_EACH (kept, slow->kept)
        if (slow->groups.items[kept->group].kept > 1 &&
            (!least || kept->step.extra_ns <= least->step.extra_ns))
            least = kept;
    if (!least)
        return;
    slow->groups.items[least->group].kept--;
    free(least->step.causes.items);
    *least = slow->kept.items[--slow->kept.count];
}

void sb_slow_steps_add(struct sb_slow_steps *slow, const sb_cause_table *causes,
                       struct sb_slow_step step, const sb_cause_times *extra)
{
    step.causes = sb_parts_of(causes, extra, step.extra_ns, MAX_PARTS);
    struct sb_slow_tally *tally = tally_for(slow, main_cause_of(&step.causes));
    struct sb_slow_group *group = &tally->group;
    if (group->count++)
        count_interval(tally, step.index - group->last_index);
    else
        group->first_index = step.index;
    group->last_index = step.index;
    group->max_ns = sb_max(group->max_ns, step.ns);
    group->extra_ns += step.extra_ns;
    tally->total_ns += step.ns;
    sb_breakdown_add_all(&tally->extra, extra);

    tally->kept++;
    *SB_APPEND(slow->kept) = (struct sb_kept_slow_step){step, (size_t)(tally - slow->groups.items)};
    if (slow->kept.count > SB_MAX_SLOW_STEPS)
        drop_least(slow);
}

static uint64_t regular_interval(const struct sb_slow_tally *tally)
{
    uint64_t count = tally->group.count;
    for (size_t i = 0; count >= LEAST_REGULAR && i < INTERVALS_COUNTED; i++)
        if (tally->intervals[i].steps > 1 &&
            tally->intervals[i].count * 100 >= (count - 1) * REGULAR_PERCENT)
            return tally->intervals[i].steps;
    return 0;
}

static uint64_t over_median(uint64_t ns, uint64_t extra_ns, uint64_t median_ns)
{
    uint64_t around_ns = ns - extra_ns;
    uint64_t apart_ns = sb_max(around_ns, median_ns) - sb_min(around_ns, median_ns);
    return apart_ns <= median_ns / NEAR_MEDIAN_ONE_IN && ns > median_ns ? ns - median_ns : extra_ns;
}

static struct sb_slow_step report_step(struct sb_slow_step step, uint64_t median_ns)
{
    const sb_step_causes kept = step.causes;
    uint64_t sum_ns = step.extra_ns;
    uint64_t left_ns = step.extra_ns = over_median(step.ns, step.extra_ns, median_ns);
    step.causes = (sb_step_causes){0};
    SB_EACH (part, kept) {
        struct sb_extra_cause *scaled = SB_APPEND(step.causes);
        *scaled = *part;
        left_ns -= scaled->ns = sb_scale(part->ns, left_ns, sum_ns);
        sum_ns -= part->ns;
    }
    return step;
}

int sb_compare_slow_steps(const void *left, const void *right)
{
    const struct sb_slow_step *a = left, *b = right;
    if (a->extra_ns != b->extra_ns)
        return sb_order(b->extra_ns, a->extra_ns);
    return a->index != b->index ? sb_order(a->index, b->index) : sb_order(a->process, b->process);
}

int sb_compare_slow_groups(const void *left, const void *right)
{
    const struct sb_slow_group *a = left, *b = right;
    if (a->extra_ns != b->extra_ns)
        return sb_order(b->extra_ns, a->extra_ns);
    return a->first_index != b->first_index ? sb_order(a->first_index, b->first_index)
                                            : sb_order(a->process, b->process);
}

void sb_slow_steps_report(const struct sb_slow_steps *slow, const sb_cause_table *causes,
                          size_t limit, struct sb_steps *steps)
{
    SB_EACH (tally, slow->groups) {
        struct sb_slow_group group = tally->group;
        group.process = steps->process;
        group.every = regular_interval(tally);
        group.extra_ns =
            over_median(tally->total_ns, group.extra_ns, steps->median_ns * group.count);
        group.causes = sb_parts_of(causes, &tally->extra.times, group.extra_ns, MAX_PARTS);
        *SB_APPEND(steps->slow_groups) = group;
        steps->slow_count += group.count;
        steps->slow_extra_ns += group.extra_ns;
    }
    SB_EACH (kept, slow->kept) {
        *SB_APPEND(steps->slow) = report_step(kept->step, steps->median_ns);
        steps->slow.items[steps->slow.count - 1].process = steps->process;
    }
    SB_SORT(steps->slow_groups, sb_compare_slow_groups);
    SB_SORT(steps->slow, sb_compare_slow_steps);
    while (steps->slow.count > limit)
        free(steps->slow.items[--steps->slow.count].causes.items);
}

void sb_slow_steps_free(struct sb_slow_steps *slow)
{
    SB_EACH (kept, slow->kept)
        free(kept->step.causes.items);
    SB_EACH (tally, slow->groups)
        sb_breakdown_free(&tally->extra);
    free(slow->kept.items);
    free(slow->groups.items);
}
