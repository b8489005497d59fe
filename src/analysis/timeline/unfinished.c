#include "analysis/timeline/unfinished.h"

#include <stdlib.h>

static bool is_unfinished(const struct sb_op *op)
{
    bool has_true_end = op->activities.count && op->action != SB_ACTION_GRAPH;
    return !sb_op_is_bounded(op) && !has_true_end && !(op->descriptor && op->given_up);
}

static int by_sequence(const void *op, const void *item)
{
    return sb_order(((const struct sb_op *)op)->sequence,
                    ((const struct sb_unfinished *)item)->op->sequence);
}

static void follow_predecessors(const sb_unfinished_list *all, struct sb_unfinished *item)
{
    for (size_t i = 0; i < sb_op_edge_count(item->op); i++) {
        const struct sb_op *op = sb_op_edge(item->op, i).op;
        const struct sb_unfinished *before =
            bsearch(op, all->items, all->count, sizeof *all->items, by_sequence);
        uint64_t ended_ns = sb_op_is_bounded(op) ? op->latest_ns : op->earliest_ns;
        item->ready_ns = sb_max(item->ready_ns, before ? before->ready_ns : ended_ns);
        if (before && !item->blocker)
            item->blocker = before->blocker;
    }
}

sb_unfinished_list sb_find_unfinished(struct sb_timeline *timeline,
                                      bool (*counts)(struct sb_timeline *, const struct sb_op *))
{
    sb_unfinished_list all = {0};
    SB_EACH (op, timeline->ops)
        if (is_unfinished(*op))
            SB_APPEND(all)->op = *op;
    SB_EACH (item, all) {
        follow_predecessors(&all, item);
        if (!item->op->descriptor || !counts(timeline, item->op))
            continue;
        if (item->blocker)
            all.items[item->blocker - all.items].queued++;
        else
            item->blocker = item;
    }
    return all;
}
