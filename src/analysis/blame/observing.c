#include "analysis/blame/observing.h"

#include "analysis/input/observer.h"
#include "analysis/timeline/carried.h"

#include <stdlib.h>
#include <uthash.h>

#define MAX_RANGE_DEPTH 32

struct claim {
    struct sb_seen_wait wait;
    struct sb_activity node; /* all zeros for the operation as a whole */
};

/* What calls had to do with an operation, kept until it retires and its own times are final. */
struct op_links {
    uint64_t sequence;
    uint32_t launch_thread;
    uint64_t launch_entry_ns;
    SB_LIST(struct claim) claims;
    UT_hash_handle hh;
};

struct open_ranges {
    uint32_t ids[MAX_RANGE_DEPTH]; /* outermost first */
    size_t depth;
    uint64_t last_return_ns;
};

struct sb_observing {
    struct sb_input *input;
    struct sb_timeline *timeline;
    const struct sb_observer *observer;
    struct op_links *links;
    SB_LIST(struct open_ranges) ranges; /* by thread */
    SB_LIST(struct sb_seen_part) parts;
    SB_LIST(struct sb_seen_wait) waits;
    SB_LIST(struct sb_seen_collective) collectives;
};

void sb_observe_meeting(const struct sb_analysis_options *options,
                        const struct sb_process *identity)
{
    if (options->observer && options->observer->meet_process)
        options->observer->meet_process(options->observer->data, identity);
}

struct sb_observing *sb_observe_begin(struct sb_tracker *tracker)
{
    const struct sb_observer *observer = tracker->input->options->observer;
    if (!observer)
        return NULL;
    struct sb_observing *observing = sb_allocate(sizeof *observing);
    *observing = (struct sb_observing){
        .observer = observer, .input = tracker->input, .timeline = &tracker->timeline};
    if (observer->begin_process)
        observer->begin_process(observer->data, tracker->input->process);
    return observing;
}

static struct sb_seen_stack seen_stack(struct sb_observing *observing, uint32_t stack)
{
    struct sb_seen_stack seen = {.runtime_call =
                                     sb_name_origin(observing->input, stack).runtime_call};
    sb_name_stack(observing->input, stack, &seen.frames, &seen.depth);
    return seen;
}

static struct op_links *find_op_links(struct sb_observing *observing, const struct sb_op *op)
{
    struct op_links *links = NULL;
    HASH_FIND(hh, observing->links, &op->sequence, sizeof op->sequence, links);
    return links;
}

/* NULL if nobody is to hear of them: the call is filtered out, or the operation has retired. */
static struct op_links *op_links_for(struct sb_observing *observing, const struct sb_call *call,
                                     const struct sb_blamed *blamed, const struct sb_op *op)
{
    if (!observing || !observing->observer->take_operation || !op || !op->descriptor ||
        !sb_filters_select(observing->input, call->entry.range, blamed->entry_ns,
                           call->exit.return_ns) ||
        sb_timeline_find(observing->timeline, op->call_number) != op)
        return NULL;
    struct op_links *links = find_op_links(observing, op);
    if (!links) {
        links = sb_allocate(sizeof *links);
        links->sequence = op->sequence;
        HASH_ADD(hh, observing->links, sequence, sizeof links->sequence, links);
    }
    return links;
}

static void free_op_links(struct op_links *links)
{
    free(links->claims.items);
    free(links);
}

void sb_observe_launch(struct sb_observing *observing, const struct sb_call *call,
                       const struct sb_blamed *blamed)
{
    struct op_links *links = op_links_for(observing, call, blamed, call->op);
    if (!links)
        return;
    links->launch_thread = blamed->thread;
    links->launch_entry_ns = blamed->entry_ns;
}

void sb_observe_share(struct sb_observing *observing, const struct sb_call *call,
                      const struct sb_blamed *blamed, const struct sb_op *op,
                      const struct sb_activity *activity, uint64_t from_ns)
{
    struct op_links *links = op_links_for(observing, call, blamed, op);
    if (!links)
        return;
    const struct sb_part *part = &blamed->parts.items[blamed->parts.count - 1];
    *SB_APPEND(links->claims) = (struct claim){
        .wait = {sb_seen_thread_of(observing->input, blamed->thread), blamed->entry_ns, from_ns,
                 from_ns + part->ns, part->estimated, part->why},
        .node = activity && op->action == SB_ACTION_GRAPH ? *activity : (struct sb_activity){0},
    };
}

/* Leaves the thread's ranges that are not around `range`, and enters those that are. */
static void move_to_range(struct sb_observing *observing, uint32_t thread, uint32_t range,
                          uint64_t at_ns)
{
    const struct sb_observer *observer = observing->observer;
    const struct sb_range_record *records = observing->input->definitions->ranges.items;
    struct open_ranges *open = &observing->ranges.items[thread];
    uint32_t innermost_first[MAX_RANGE_DEPTH];
    size_t depth = 0;
    for (; range && depth < MAX_RANGE_DEPTH; range = records[range].parent)
        innermost_first[depth++] = range;
    size_t shared = 0;
    while (shared < depth && shared < open->depth &&
           open->ids[shared] == innermost_first[depth - 1 - shared])
        shared++;
    for (; open->depth > shared; open->depth--)
        observer->leave_range(observer->data, sb_seen_thread_of(observing->input, thread),
                              open->last_return_ns);
    for (; open->depth < depth; open->depth++) {
        uint32_t id = open->ids[open->depth] = innermost_first[depth - 1 - open->depth];
        observer->enter_range(observer->data, sb_seen_thread_of(observing->input, thread),
                              sb_name_string(observing->input, records[id].name_string), at_ns);
    }
}

void sb_observe_call(struct sb_observing *observing, const struct sb_blamed *blamed, uint32_t range,
                     uint32_t defined_range)
{
    if (!observing)
        return;
    const struct sb_observer *observer = observing->observer;
    uint64_t return_ns = blamed->entry_ns + blamed->ns;
    bool is_selected = sb_filters_select(observing->input, range, blamed->entry_ns, return_ns);
    if (observer->enter_range && observer->leave_range) {
        while (observing->ranges.count <= blamed->thread)
            (void)SB_APPEND(observing->ranges);
        move_to_range(observing, blamed->thread, is_selected ? defined_range : 0, blamed->entry_ns);
        observing->ranges.items[blamed->thread].last_return_ns = return_ns;
    }
    if (!is_selected || !observer->take_call)
        return;

    observing->parts.count = 0;
    SB_EACH (part, blamed->parts)
        *SB_APPEND(observing->parts) =
            (struct sb_seen_part){part->key, part->ns, part->descriptor != NULL,
                                  part->descriptor ? seen_stack(observing, part->descriptor->stack)
                                                   : (struct sb_seen_stack){0}};
    struct sb_origin origin = sb_name_origin(observing->input, blamed->stack);
    struct sb_seen_call seen = {
        .thread = sb_seen_thread_of(observing->input, blamed->thread),
        .name = blamed->call,
        .site = origin.site,
        .via = origin.via,
        .stack = seen_stack(observing, blamed->stack),
        .entry_ns = blamed->entry_ns,
        .ns = blamed->ns,
        .failed = blamed->failed,
        .parts = observing->parts.items,
        .part_count = observing->parts.count,
    };
    observer->take_call(observer->data, &seen);
}

void sb_observe_idle(struct sb_observing *observing, const struct sb_host_stretch *stretch)
{
    if (!observing || !observing->observer->take_idle)
        return;
    struct sb_seen_idle seen = {.thread = sb_seen_thread_of(observing->input, stretch->thread),
                                .stretch = stretch};
    if (stretch->stack)
        seen.stack = seen_stack(observing, stretch->stack);
    observing->observer->take_idle(observing->observer->data, &seen);
}

static int by_time(const void *left, const void *right)
{
    const struct sb_activity *a = left;
    const struct sb_activity *b = right;
    if (a->start_ns != b->start_ns)
        return sb_order(a->start_ns, b->start_ns);
    return a->end_ns != b->end_ns ? sb_order(a->end_ns, b->end_ns)
                                  : sb_order(SB_WORD(a->descriptor), SB_WORD(b->descriptor));
}

static int by_node(const void *left, const void *right)
{
    return by_time(&((const struct claim *)left)->node, &((const struct claim *)right)->node);
}

/* Gives it the claims on `node`, which are the next in order. */
static void tell(struct sb_observing *observing, struct sb_seen_operation *seen,
                 const struct op_links *links, const struct sb_activity *node, size_t *next_claim)
{
    const struct claim *claims = links->claims.items;
    observing->waits.count = 0;
    while (*next_claim < links->claims.count && by_time(&claims[*next_claim].node, node) <= 0)
        *SB_APPEND(observing->waits) = claims[(*next_claim)++].wait;
    seen->waits = observing->waits.items;
    seen->wait_count = observing->waits.count;
    observing->observer->take_operation(observing->observer->data, seen);
}

static struct sb_seen_operation seen_operation(struct sb_observing *observing,
                                               const struct sb_op *op, const struct op_links *links)
{
    struct sb_seen_operation seen = {
        .key = op->descriptor->key,
        .device = sb_timeline_device(observing->timeline, op->stream),
        .stream = observing->input->definitions->streams.items[op->stream].driver_id,
        .start_ns = op->start_ns,
        .end_ns = op->end_ns,
        .timing = op->estimated || op->assumed_brief ? SB_TIMING_ESTIMATED : SB_TIMING_INFERRED,
        .geometry = op->action == SB_ACTION_KERNEL ? &op->detail.launch.geometry : NULL,
        .bytes = sb_action_moves_bytes(op->action) ? op->detail.copy.bytes : 0,
        .has_launch = links->launch_thread,
        .launch_thread = sb_seen_thread_of(observing->input, links->launch_thread),
        .launch_entry_ns = links->launch_entry_ns,
    };
    if (op->activities.count) {
        /* A graph may end with a node that has no activity record. */
        seen.start_ns = SB_NEVER;
        seen.end_ns = op->action == SB_ACTION_GRAPH ? op->end_ns : 0;
        seen.timing = SB_TIMING_INFERRED;
    }
    SB_EACH (activity, op->activities) {
        seen.start_ns = sb_min(seen.start_ns, activity->start_ns);
        if (activity->end_ns >= seen.end_ns) {
            seen.end_ns = activity->end_ns;
            seen.timing = SB_TIMING_MEASURED;
        }
    }
    return seen;
}

static void list_collectives(struct sb_observing *observing, const struct sb_carried *carried,
                             struct sb_seen_operation *seen)
{
    observing->collectives.count = 0;
    for (size_t i = 0; carried && i < carried->count; i++) {
        const struct sb_nccl_operation_record *operation = &carried->operations[i];
        const struct sb_communicator_record *communicator =
            &observing->input->definitions->communicators.items[operation->communicator];
        if (!communicator->identity || operation->flags & SB_NCCL_CONTINUED)
            continue;
        struct sb_seen_collective *collective = SB_APPEND(observing->collectives);
        *collective = (struct sb_seen_collective){communicator->identity, operation->sequence,
                                                  .members = communicator->size};
        if (!sb_nccl_has_peer(operation->kind))
            continue;
        bool sends = operation->kind == SB_NCCL_SEND;
        collective->sender = sends ? communicator->rank : operation->peer;
        collective->receiver = sends ? operation->peer : communicator->rank;
        collective->members = 2;
        observing->collectives.count -= operation->peer == communicator->rank;
    }
    seen->collectives = observing->collectives.items;
    seen->collective_count = observing->collectives.count;
}

void sb_observe_retirement(struct sb_observing *observing, struct sb_op *op)
{
    struct op_links *links = observing ? find_op_links(observing, op) : NULL;
    if (!links)
        return;
    SB_SORT(links->claims, by_node);
    size_t next_claim = 0;
    struct sb_seen_operation seen = seen_operation(observing, op, links);
    list_collectives(observing, op->carried, &seen);
    tell(observing, &seen, links, &(struct sb_activity){0}, &next_claim);

    if (op->action == SB_ACTION_GRAPH) {
        SB_SORT(op->activities, by_time);
        SB_EACH (activity, op->activities) {
            struct sb_seen_operation node = {
                .key = activity->descriptor->key,
                .device = seen.device,
                .stream = seen.stream,
                .start_ns = activity->start_ns,
                .end_ns = activity->end_ns,
                .timing = SB_TIMING_MEASURED,
                .in_graph = true,
                .geometry =
                    activity->descriptor->key.kind == SB_CAUSE_KERNEL ? &activity->geometry : NULL,
            };
            tell(observing, &node, links, activity, &next_claim);
        }
    }
    HASH_DEL(observing->links, links);
    free_op_links(links);
}

void sb_observe_end(struct sb_observing *observing)
{
    if (!observing)
        return;
    for (uint32_t thread = 0; thread < observing->ranges.count; thread++)
        move_to_range(observing, thread, 0, 0);
    struct op_links *unfinished = observing->links;
    HASH_CLEAR(hh, observing->links);
    while (unfinished) {
        struct op_links *next = unfinished->hh.next;
        free_op_links(unfinished);
        unfinished = next;
    }
    free(observing->ranges.items);
    free(observing->parts.items);
    free(observing->waits.items);
    free(observing->collectives.items);
    free(observing);
}
