#include "analysis/timeline/end_times.h"

#include "analysis/input/copy_speeds.h"

#include <stdlib.h>

/* Only calls that raced in other threads are stood in for, so this is never near in practice. */
#define MAX_STAND_INS 256

/* An end that is in doubt by more than this, and by a tenth of the duration, is an estimate. */
#define CLOSE_ENOUGH_NS (2 * SB_MS)

#define SMALL_WORK_NS (3 * SB_US)

typedef SB_LIST(struct sb_op *) op_stack;

static bool could_end_by(const struct sb_op *op, uint64_t limit_ns)
{
    return sb_op_is_bounded(op) && (op->latest_ns <= limit_ns || op->earliest_ns <= limit_ns);
}

struct search {
    uint64_t limit_ns;
    unsigned stand_ins;
    struct sb_edge last;
    op_stack *unresolved;
};

static void search_predecessors(struct search *search, const struct sb_op *op, enum sb_link link)
{
    for (size_t i = 0; i < sb_op_edge_count(op); i++) {
        struct sb_edge edge = sb_op_edge(op, i);
        if (edge.link == SB_LINK_PLAIN && link == SB_LINK_LEGACY)
            edge.link = link;
        if (search->limit_ns != SB_NEVER && !could_end_by(edge.op, search->limit_ns)) {
            if (search->stand_ins++ < MAX_STAND_INS)
                search_predecessors(search, edge.op, edge.link);
        } else if (sb_op_is_bounded(edge.op) && !edge.op->resolved) {
            *SB_APPEND(*search->unresolved) = edge.op;
        } else if (!search->last.op || sb_end_of(edge.op) > sb_end_of(search->last.op)) {
            search->last = edge;
        }
    }
}

/* The answer holds only if nothing was added to `unresolved`. */
static struct sb_edge try_last_predecessor(const struct sb_op *op, uint64_t limit_ns,
                                           op_stack *unresolved)
{
    struct search search = {.limit_ns = limit_ns, .unresolved = unresolved};
    search_predecessors(&search, op, SB_LINK_PLAIN);
    return search.last;
}

static bool ends_at_known_time(const struct sb_op *op)
{
    return op->activities.count || op->finished_in_call;
}

/* Operations of one stream that no poll told apart. */
struct group {
    struct sb_op **ops;
    size_t count;
    uint64_t start_ns;
    size_t unknown; /* how many have no duration from elsewhere */
    uint64_t known_ns;
};

static struct group group_from(struct sb_timeline *timeline, struct sb_op **first)
{
    struct sb_stream_state *stream = sb_timeline_stream(timeline, (*first)->stream);
    size_t position = sb_stream_position(stream, *first);
    struct group group = {.ops = first, .count = 1};
    if (position == stream->ops.count || stream->ops.items[position] != *first)
        return group;
    group.ops = stream->ops.items + position;
    for (; position + group.count < stream->ops.count; group.count++) {
        const struct sb_op *next = group.ops[group.count];
        bool was_raced = next->ambiguous && group.ops[group.count - 1]->ambiguous &&
                         next->entered_ns < (*first)->returned_ns;
        if ((next->latest_ns != (*first)->latest_ns && !was_raced) || !sb_op_is_bounded(next) ||
            next->planned || ends_at_known_time(next))
            break;
    }
    return group;
}

/* The time before which the group's operation at `index` cannot have started. */
static uint64_t not_before_ns(const struct group *group, size_t index)
{
    if (!index)
        return group->start_ns;
    const struct sb_op *op = group->ops[index];
    uint64_t ns = sb_max(op->from_ns, sb_op_seen_pending_ns(group->ops[index - 1]));
    for (size_t i = 0; i < sb_op_edge_count(op); i++) {
        const struct sb_op *other = sb_op_edge(op, i).op;
        if (other->latest_ns <= op->latest_ns)
            ns = sb_max(ns, other->resolved ? other->end_ns : sb_op_seen_pending_ns(other));
    }
    return ns;
}

/* Its likely duration then says nothing, and its time must not go to the work behind it. */
static bool was_seen_to_outrun(const struct sb_op *op, uint64_t likely_ns)
{
    uint64_t ran_ns = sb_minus_or_zero(sb_op_seen_pending_ns(op), op->start_ns);
    return ran_ns > SB_GROUP_RAN_LONG_NS && ran_ns / 2 > likely_ns;
}

static void look_up_durations(struct sb_baselines *baselines, struct group *group)
{
    bool first_ran_long = false;
    for (size_t i = 0; i < group->count; i++) {
        struct sb_op *op = group->ops[i];
        op->planned_ns = sb_likely_duration(baselines, op);
        /* Beside a kernel, an even share would be far too much for these. */
        if (!op->planned_ns && group->count > 1 && op->descriptor->key.kind == SB_CAUSE_COPY)
            op->planned_ns =
                SMALL_WORK_NS + (sb_action_moves_bytes(op->action)
                                     ? op->detail.copy.bytes / SB_TYPICAL_BUS_BYTES_PER_NS
                                     : 0);
        if (!i && was_seen_to_outrun(op, op->planned_ns)) {
            first_ran_long = true;
            op->planned_ns = 0;
        } else if (first_ran_long && !op->planned_ns && sb_has_shared_marks(baselines, op)) {
            op->planned_ns = SMALL_WORK_NS;
        }
        op->planned_ns = sb_min(op->planned_ns, SB_MAX_TIME_NS / group->count);
        group->known_ns += op->planned_ns;
        group->unknown += !op->planned_ns;
    }
}

static uint64_t end_of_group(const struct group *group)
{
    const struct sb_op *last = group->ops[group->count - 1];
    uint64_t natural_ns = 0;
    uint64_t low_ns = sb_op_seen_pending_ns(last);
    for (size_t i = 0; i < group->count; i++) {
        uint64_t start_ns = not_before_ns(group, i);
        natural_ns = sb_max(natural_ns, start_ns) + group->ops[i]->planned_ns;
        low_ns = sb_max(low_ns, start_ns);
    }
    uint64_t high_ns = last->latest_ns;
    /* A wait that went on long after this had ended was held by something else. */
    if (last->suggests_end && last->suggested_ns <= high_ns + sb_minus_or_zero(high_ns, low_ns))
        return sb_clamp(last->suggested_ns, low_ns, high_ns);
    if (last->suggested_ns)
        high_ns = sb_clamp(last->suggested_ns, low_ns, high_ns);
    bool was_seen_running = group->count == 1 && sb_op_seen_pending_ns(last) > group->start_ns;
    bool fits = natural_ns >= low_ns && natural_ns <= high_ns;
    if (!group->unknown && (fits || !was_seen_running))
        return sb_clamp(natural_ns, low_ns, high_ns);
    return sb_middle(low_ns, high_ns);
}

/* Shares the group's time by durations seen elsewhere; those never seen share what is
 * left evenly. */
static void plan(struct sb_timeline *timeline, struct sb_baselines *baselines, struct sb_op *first)
{
    struct group group = group_from(timeline, &first);
    group.start_ns = first->start_ns;
    look_up_durations(baselines, &group);
    uint64_t end_ns = end_of_group(&group);
    uint64_t left_ns = sb_minus_or_zero(sb_minus_or_zero(end_ns, group.start_ns), group.known_ns);
    uint64_t even_ns = group.unknown ? sb_max(left_ns / group.unknown, SB_US) : 0;

    /* The largest stretch of all durations with which the last one still ends in time. */
    double stretch = -1;
    double behind_ns = 0;
    for (size_t i = group.count; i--;) {
        struct sb_op *op = group.ops[i];
        op->planned_ns = op->planned_ns ? op->planned_ns : even_ns;
        behind_ns += (double)op->planned_ns;
        double room = (double)sb_minus_or_zero(end_ns, not_before_ns(&group, i)) / behind_ns;
        stretch = stretch < 0 || room < stretch ? room : stretch;
    }
    for (size_t i = 0; i < group.count; i++) {
        struct sb_op *op = group.ops[i];
        op->planned = true;
        op->estimated = group.count > 1 || op->ambiguous;
        op->planned_ns = (uint64_t)((double)op->planned_ns * stretch + 0.5);
    }
    group.ops[group.count - 1]->planned_ns = SB_NEVER;
    group.ops[group.count - 1]->end_ns = end_ns;
}

static uint64_t end_of_activities(const struct sb_op *op)
{
    uint64_t end_ns = 0;
    SB_EACH (activity, op->activities)
        end_ns = sb_max(end_ns, activity->end_ns);
    return end_ns;
}

static void settle(struct sb_timeline *timeline, struct sb_baselines *baselines, struct sb_op *op,
                   uint64_t ready_ns)
{
    op->start_ns = sb_min(op->descriptor ? sb_max(ready_ns, op->from_ns) : ready_ns, op->latest_ns);
    if (!op->descriptor) {
        op->end_ns = op->start_ns;
    } else if (op->activities.count) {
        /* A graph may end with a node that has no activity record, such as a host function. */
        bool lacks_last_node = op->action == SB_ACTION_GRAPH &&
                               end_of_activities(op) + 50 * SB_US < sb_op_seen_pending_ns(op);
        op->end_ns = sb_clamp(lacks_last_node ? sb_op_seen_pending_ns(op) : end_of_activities(op),
                              op->start_ns, op->latest_ns);
        op->estimated = false;
    } else if (op->finished_in_call) {
        op->end_ns = op->latest_ns;
    } else {
        if (!op->planned)
            plan(timeline, baselines, op);
        uint64_t low_ns = sb_max(op->start_ns, sb_op_seen_pending_ns(op));
        uint64_t end_ns = op->planned_ns == SB_NEVER ? op->end_ns : op->start_ns + op->planned_ns;
        op->end_ns = sb_clamp(end_ns, low_ns, op->latest_ns);
        uint64_t doubt_ns = sb_minus_or_zero(op->latest_ns, low_ns);
        op->estimated |= doubt_ns > CLOSE_ENOUGH_NS && doubt_ns > (op->end_ns - op->start_ns) / 10;
    }
    op->resolved = true;
}

/* A chain of predecessors can be as long as the recording, so this keeps a stack of its own. */
static void resolve_all(struct sb_timeline *timeline, struct sb_baselines *baselines,
                        op_stack *stack)
{
    while (stack->count) {
        size_t depth = stack->count;
        struct sb_op *op = stack->items[depth - 1];
        struct sb_edge last = {0};
        if (!op->resolved)
            last = try_last_predecessor(op, op->latest_ns, stack);
        if (stack->count > depth)
            continue;
        stack->count--;
        if (!op->resolved)
            settle(timeline, baselines, op, sb_end_of(last.op));
    }
}

struct sb_edge sb_last_predecessor(struct sb_timeline *timeline, struct sb_baselines *baselines,
                                   struct sb_op *op, uint64_t limit_ns)
{
    op_stack stack = {0};
    struct sb_edge last = try_last_predecessor(op, limit_ns, &stack);
    if (stack.count) {
        resolve_all(timeline, baselines, &stack);
        last = try_last_predecessor(op, limit_ns, &stack);
    }
    free(stack.items);
    return last;
}

void sb_resolve(struct sb_timeline *timeline, struct sb_baselines *baselines, struct sb_op *op)
{
    if (op->resolved)
        return;
    struct sb_edge last = sb_last_predecessor(timeline, baselines, op, op->latest_ns);
    settle(timeline, baselines, op, sb_end_of(last.op));
}
