#include "analysis/blame/critical_path.h"

#include <stdlib.h>

#define OPERATIONS_KEPT_APART 10
#define STALLS_WITH_EVERY_TIMELINE 3
#define STALLS_WITH_A_TIMELINE 20

/* An end is seen if polls put it within this part of the operation's length, or this time. */
#define SEEN_WITHIN_PART 20
#define SEEN_WITHIN_NS (5 * SB_US)

static struct sb_whereabouts place(const struct sb_pass *pass, const struct sb_op *op,
                                   struct sb_interval run, bool is_timed)
{
    uint64_t origin_ns = pass->definitions->process.start_ns;
    bool has_end = run.end_ns != SB_NEVER;
    uint64_t allowed_ns =
        sb_max(SEEN_WITHIN_NS, sb_minus_or_zero(run.end_ns, run.start_ns) / SEEN_WITHIN_PART);
    bool is_polled = has_end && !op->brief && !op->ambiguous &&
                     sb_minus_or_zero(op->latest_ns, op->earliest_ns) <= allowed_ns;
    return (struct sb_whereabouts){
        .device = sb_timeline_device(&pass->timeline, op->stream),
        .stream = pass->definitions->streams.items[op->stream].driver_id,
        .launch_at_ns = sb_minus_or_zero(op->entered_ns, origin_ns),
        .start_at_ns = sb_minus_or_zero(sb_min(run.start_ns, run.end_ns), origin_ns),
        .end_at_ns = has_end ? sb_minus_or_zero(run.end_ns, origin_ns) : 0,
        .has_end = has_end,
        .start_seen = is_timed,
        .end_seen = is_timed || is_polled,
    };
}

struct sb_whereabouts sb_whereabouts_of(const struct sb_pass *pass, const struct sb_op *op,
                                        const struct sb_activity *activity,
                                        struct sb_interval share)
{
    if (activity)
        return place(pass, op, (struct sb_interval){activity->start_ns, activity->end_ns}, true);
    /* What a graph's nodes leave over lies outside them. */
    if (op->activities.count)
        return place(pass, op, share, false);
    uint64_t start_ns = op->resolved ? sb_min(op->start_ns, share.start_ns) : share.start_ns;
    return place(pass, op, (struct sb_interval){start_ns, sb_end_of(op)}, false);
}

void sb_sketch_contender(const struct sb_pass *pass, const struct sb_op *op, struct sb_interval run,
                         uint64_t overlap_ns, struct sb_blamed *blamed)
{
    struct sb_sketched contender = {
        .key = op->source->key,
        .placed = place(pass, op, run, op->activities.count == 1),
        .count = 1,
        .ns = overlap_ns,
        .contender = true,
    };
    struct sb_sketched *least = blamed->contenders;
    for (size_t i = 0; i < blamed->contender_count; i++) {
        struct sb_sketched *known = &blamed->contenders[i];
        if (known->placed.stream == contender.placed.stream &&
            known->placed.launch_at_ns == contender.placed.launch_at_ns) {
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
    const struct sb_sketched *a = left, *b = right;
    return a->ns != b->ns ? sb_order(b->ns, a->ns)
                          : sb_order(a->placed.start_at_ns, b->placed.start_at_ns);
}

static uint64_t end_or_never(const struct sb_whereabouts *placed)
{
    return placed->has_end ? placed->end_at_ns : SB_NEVER;
}

static int earliest_first(const void *left, const void *right)
{
    const struct sb_sketched *a = left, *b = right;
    int order = sb_order(end_or_never(&a->placed), end_or_never(&b->placed));
    return order ? order : sb_order(a->placed.start_at_ns, b->placed.start_at_ns);
}

/* A run has the name, stream and launch of its longest operation. */
static void extend_run(struct sb_sketched *run, uint64_t *longest_ns,
                       const struct sb_sketched *next)
{
    struct sb_sketched longer = next->ns > *longest_ns ? *next : *run;
    *longest_ns = sb_max(*longest_ns, next->ns);
    longer.count = run->count + 1;
    longer.ns = run->ns + next->ns;
    longer.placed.start_at_ns = run->placed.start_at_ns;
    longer.placed.start_seen = run->placed.start_seen;
    longer.placed.end_at_ns = next->placed.end_at_ns;
    longer.placed.has_end = next->placed.has_end;
    longer.placed.end_seen = next->placed.end_seen;
    *run = longer;
}

static bool is_on_path(const struct sb_instance *instance, const struct sb_whereabouts *placed)
{
    SB_EACH (known, instance->timeline)
        if (known->placed.stream == placed->stream &&
            known->placed.launch_at_ns == placed->launch_at_ns)
            return true;
    return false;
}

void sb_sketch_call(struct sb_instance *instance, const struct sb_blamed *blamed)
{
    SB_LIST(struct sb_sketched) path = {0};
    SB_EACH (part, blamed->parts)
        if (part->source && sb_cause_is_awaited(part->key.kind))
            *SB_APPEND(path) = (struct sb_sketched){part->key, part->placed, 1, part->ns, false};
    instance->timeline.count = 0;
    if (!path.count)
        return;

    SB_SORT(path, longest_first);
    struct sb_sketched last_apart = path.items[sb_min(path.count, OPERATIONS_KEPT_APART) - 1];
    SB_SORT(path, earliest_first);
    struct sb_sketched *run = NULL;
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
        if (!is_on_path(instance, &blamed->contenders[i].placed))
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

void sb_thin_sketches(struct sb_result *result)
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
