#include "report/perfetto/collective_arrows.h"

#include "support/times.h"

#include <stdlib.h>

static int compare_collectives(const struct sb_seen_collective *a,
                               const struct sb_seen_collective *b)
{
    int order = sb_order(a->communicator, b->communicator);
    order = order ? order : sb_order(a->sender, b->sender);
    order = order ? order : sb_order(a->receiver, b->receiver);
    return order ? order : sb_order(a->sequence, b->sequence);
}

/* Hosts' clocks cannot be compared, but the rank that joins last spends least in a collective. */
static int by_collective_then_length(const void *left, const void *right)
{
    const struct sb_member_slice *a = left, *b = right;
    int order = compare_collectives(&a->collective, &b->collective);
    order = order ? order
                  : sb_order(a->placed.end_ns - a->placed.start_ns,
                             b->placed.end_ns - b->placed.start_ns);
    return order ? order : sb_order(a->placed.track.tid, b->placed.track.tid);
}

/* A viewer only draws an arrow forward in time. A graph or a group may carry several collectives
 * between the same two slices, which get one arrow. */
static void link_slices(struct sb_trace *trace, struct sb_index *linked, struct sb_placed waiter,
                        struct sb_placed last)
{
    bool is_forward = waiter.start_ns <= last.start_ns;
    struct sb_placed from = is_forward ? waiter : last, to = is_forward ? last : waiter;
    size_t next = trace->arrow_count;
    if (from.track.tid == to.track.tid ||
        sb_index_of(linked, SB_KEY(from.track.tid, from.start_ns, to.track.tid, to.start_ns),
                    next) != next)
        return;
    sb_trace_arrow(trace, "collective", from.track, from.start_ns + SB_ARROW_INSET_NS, to.track,
                   to.start_ns + SB_ARROW_INSET_NS + 1);
}

void sb_draw_collective_arrows(struct sb_trace *trace, sb_member_slices *slices)
{
    SB_SORT(*slices, by_collective_then_length);
    struct sb_index linked = {0};
    const struct sb_member_slice *last = NULL;
    SB_EACH (slice, *slices) {
        if (last && compare_collectives(&last->collective, &slice->collective) == 0)
            link_slices(trace, &linked, slice->placed, last->placed);
        else
            last = slice;
    }
    sb_index_clear(&linked);
}
