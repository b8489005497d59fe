#include "analysis/blame/critical_path.h"

#include <stdlib.h>

#define OPERATIONS_KEPT_APART 10
#define STALLS_WITH_EVERY_TIMELINE 3
#define STALLS_WITH_A_TIMELINE 20

/* An end is seen if polls put it within this part of the operation's length, or this time. */
#define SEEN_WITHIN_PART 20
#define SEEN_WITHIN_NS (5 * SB_US)

static struct sb_placement place(const struct sb_tracker *tracker, const struct sb_op *op,
                                 struct sb_interval run, bool is_timed)
{
    uint64_t origin_ns = tracker->input->definitions->process.start_ns;
    bool has_end = run.end_ns != SB_NEVER;
    uint64_t allowed_ns =
        sb_max(SEEN_WITHIN_NS, sb_minus_or_zero(run.end_ns, run.start_ns) / SEEN_WITHIN_PART);
    bool is_polled = has_end && !op->brief && !op->ambiguous &&
                     sb_minus_or_zero(op->latest_ns, op->earliest_ns) <= allowed_ns;
    return (struct sb_placement){
        .device = sb_timeline_device(&tracker->timeline, op->stream),
        .stream = tracker->input->definitions->streams.items[op->stream].driver_id,
        .launch_at_ns = sb_minus_or_zero(op->entered_ns, origin_ns),
        .start_at_ns = sb_minus_or_zero(sb_min(run.start_ns, run.end_ns), origin_ns),
        .end_at_ns = has_end ? sb_minus_or_zero(run.end_ns, origin_ns) : 0,
        .has_end = has_end,
        .start_seen = is_timed,
        .end_seen = is_timed || is_polled,
    };
}

struct sb_placement sb_placement_of(const struct sb_tracker *tracker, const struct sb_op *op,
                                    const struct sb_activity *activity, struct sb_interval share)
{
    if (activity)
        return place(tracker, op, (struct sb_interval){activity->start_ns, activity->end_ns}, true);
    /* What a graph's nodes leave over lies outside them. */
    if (op->activities.count)
        return place(tracker, op, share, false);
    uint64_t start_ns = op->resolved ? sb_min(op->start_ns, share.start_ns) : share.start_ns;
    return place(tracker, op, (struct sb_interval){start_ns, sb_end_of(op)}, false);
}

void sb_keep_contender(const struct sb_tracker *tracker, const struct sb_op *op,
                       struct sb_interval run, uint64_t overlap_ns, struct sb_blamed *blamed)
{
    struct sb_path_item contender = {
        .key = op->descriptor->key,
        .placement = place(tracker, op, run, op->activities.count == 1),
        .count = 1,
        .ns = overlap_ns,
        .contender = true,
    };
    struct sb_path_item *least = blamed->contenders;
    for (size_t i = 0; i < blamed->contender_count; i++) {
        struct sb_path_item *known = &blamed->contenders[i];
        if (known->placement.stream == contender.placement.stream &&
            known->placement.launch_at_ns == contender.placement.launch_at_ns) {
            known->ns += overlap_ns;
            return;
        }
        if (known->ns < least->ns)
            least = known;
    }
    if (blamed->contender_count < SB_LENGTH(blamed->contenders))
        blamed->contenders[blamed->contender_count++] = contender;
    else if (overlap_ns > least->ns)
        *least = contender;
}

static int longest_first(const void *left, const void *right)
{
    const struct sb_path_item *a = left, *b = right;
    return a->ns != b->ns ? sb_order(b->ns, a->ns)
                          : sb_order(a->placement.start_at_ns, b->placement.start_at_ns);
}

static uint64_t end_or_never(const struct sb_placement *placed)
{
    return placed->has_end ? placed->end_at_ns : SB_NEVER;
}

static int earliest_first(const void *left, const void *right)
{
    const struct sb_path_item *a = left, *b = right;
    int order = sb_order(end_or_never(&a->placement), end_or_never(&b->placement));
    return order ? order : sb_order(a->placement.start_at_ns, b->placement.start_at_ns);
}

/* A run has the name, stream and launch of its longest operation. */
static void extend_run(struct sb_path_item *run, uint64_t *longest_ns,
                       const struct sb_path_item *next)
{
    struct sb_path_item longer = next->ns > *longest_ns ? *next : *run;
    *longest_ns = sb_max(*longest_ns, next->ns);
    longer.count = run->count + 1;
    longer.ns = run->ns + next->ns;
    longer.placement.start_at_ns = run->placement.start_at_ns;
    longer.placement.start_seen = run->placement.start_seen;
    longer.placement.end_at_ns = next->placement.end_at_ns;
    longer.placement.has_end = next->placement.has_end;
    longer.placement.end_seen = next->placement.end_seen;
    *run = longer;
}

static bool is_on_path(const struct sb_instance *instance, const struct sb_placement *placed)
{
    SB_EACH (known, instance->timeline)
        if (known->placement.stream == placed->stream &&
            known->placement.launch_at_ns == placed->launch_at_ns)
            return true;
    return false;
}

void sb_keep_critical_path(struct sb_instance *instance, const struct sb_blamed *blamed)
{
    SB_LIST(struct sb_path_item) path = {0};
    SB_EACH (part, blamed->parts)
        if (part->descriptor && sb_cause_is_awaited(part->key.kind))
            *SB_APPEND(path) =
                (struct sb_path_item){part->key, part->placement, 1, part->ns, false};
    instance->timeline.count = 0;
    if (!path.count)
        return;

    SB_SORT(path, longest_first);
    struct sb_path_item last_apart = path.items[sb_min(path.count, OPERATIONS_KEPT_APART) - 1];
    SB_SORT(path, earliest_first);
    struct sb_path_item *run = NULL;
    uint64_t longest_ns = 0;
    size_t apart = 0;
    SB_EACH (next, path) {
        if (apart < OPERATIONS_KEPT_APART && longest_first(next, &last_apart) <= 0) {
            *SB_APPEND(instance->timeline) = *next;
            apart++;
            run = NULL;
        } else if (run) {
            extend_run(run, &longest_ns, next);
        } else {
            run = SB_APPEND(instance->timeline);
            *run = *next;
            longest_ns = next->ns;
        }
    }
    free(path.items);
    for (size_t i = 0; i < blamed->contender_count; i++)
        if (!is_on_path(instance, &blamed->contenders[i].placement))
            *SB_APPEND(instance->timeline) = blamed->contenders[i];
}

struct waiter {
    struct sb_stall *stall;
    uint64_t ns;
};

static int by_wait(const void *left, const void *right)
{
    const struct waiter *a = left, *b = right;
    return a->ns != b->ns ? sb_order(b->ns, a->ns) : (a->stall > b->stall) - (a->stall < b->stall);
}

void sb_trim_critical_paths(struct sb_result *result)
{
    SB_LIST(struct waiter) waiters = {0};
    SB_EACH (stall, result->stalls)
        *SB_APPEND(waiters) = (struct waiter){stall, sb_awaited_ns(stall)};
    SB_SORT(waiters, by_wait);
    for (size_t i = STALLS_WITH_EVERY_TIMELINE; i < waiters.count; i++) {
        bool keeps_one = i < STALLS_WITH_A_TIMELINE;
        SB_EACH (instance, waiters.items[i].stall->worst) {
            if (keeps_one && instance->timeline.count)
                keeps_one = false;
            else
                instance->timeline.count = 0;
        }
    }
    free(waiters.items);
}
