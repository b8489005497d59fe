#include "analysis/operations/operation.h"

#include <stdlib.h>

/* A copy that has been blocked for this long is in its stream, though its call has not returned. */
#define COPY_IS_ENQUEUED_NS (100 * SB_US)

struct sb_op *sb_op_hold(struct sb_op *op)
{
    if (op)
        op->references++;
    return op;
}

/* The timeline holds each operation until it has dropped its edges, so this never cascades. */
void sb_op_release(struct sb_op *op)
{
    if (!op || --op->references)
        return;
    free(op->activities.items);
    free(op->carried);
    free(op);
}

void sb_op_follow(struct sb_op *op, struct sb_op *predecessor, enum sb_link link)
{
    if (!predecessor)
        return;
    struct sb_edge *edge = op->first_edge.op ? SB_APPEND(op->more_edges) : &op->first_edge;
    *edge = (struct sb_edge){sb_op_hold(predecessor), link};
}

void sb_op_drop_edges(struct sb_op *op)
{
    for (size_t i = 0; i < sb_op_edge_count(op); i++)
        sb_op_release(sb_op_edge(op, i).op);
    free(op->more_edges.items);
    op->first_edge.op = NULL;
    op->more_edges.items = NULL;
    op->more_edges.count = op->more_edges.capacity = 0;
}

/* Another thread's call that was under way may have reached the driver after ours. */
static bool was_enqueued_by(const struct sb_op *op, uint64_t time_ns)
{
    return !op->descriptor || (op->returned_ns && op->returned_ns <= time_ns) ||
           (op->action == SB_ACTION_COPY && op->entered_ns + COPY_IS_ENQUEUED_NS <= time_ns);
}

/* A damaged recording could make the doubtful operations, which are visited unmarked, a maze. */
#define MAX_DOUBTFUL_VISITS 4096

void sb_op_bound_predecessors(struct sb_op *op, uint64_t latest_ns)
{
    uint64_t began_ns = op->entered_ns;
    size_t doubtful = 0;
    SB_LIST(struct sb_op *) later = {0};
    while (op) {
        struct sb_op *next = NULL;
        for (size_t i = 0; i < sb_op_edge_count(op); i++) {
            struct sb_op *predecessor = sb_op_edge(op, i).op;
            if (predecessor->latest_ns <= latest_ns)
                continue;
            if (was_enqueued_by(predecessor, began_ns))
                predecessor->latest_ns = latest_ns;
            else if (++doubtful > MAX_DOUBTFUL_VISITS)
                continue;
            if (next)
                *SB_APPEND(later) = next;
            next = predecessor;
        }
        op = next ? next : later.count ? later.items[--later.count] : NULL;
    }
    free(later.items);
}

struct sb_ready sb_op_ready(const struct sb_op *op)
{
    struct sb_ready ready = {0};
    for (size_t i = 0; i < sb_op_edge_count(op); i++) {
        const struct sb_op *predecessor = sb_op_edge(op, i).op;
        ready.earliest_ns =
            sb_max(ready.earliest_ns, sb_min(predecessor->earliest_ns, predecessor->latest_ns));
        ready.latest_ns = sb_max(ready.latest_ns, predecessor->latest_ns);
        ready.pending |= !sb_op_is_bounded(predecessor) && !predecessor->given_up;
    }
    return ready;
}
