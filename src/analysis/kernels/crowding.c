#include "analysis/kernels/crowding.h"

#include <stdlib.h>

struct change {
    struct sb_op *op;
    uint64_t at_ns;
    uint32_t device;
    bool is_start;
    bool fills;   /* the GPU, by itself */
    double share; /* of the GPU's multiprocessors */
};

static int by_device_and_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = sb_order(a->device, b->device);
    order = order ? order : sb_order(a->at_ns, b->at_ns);
    return order ? order : sb_order(a->is_start, b->is_start);
}

static bool is_estimated_kernel(const struct sb_op *op)
{
    return op->descriptor && op->descriptor->key.kind <= SB_CAUSE_GRAPH && op->own.has_begun &&
           op->worked_until_ns > op->own.start_ns;
}

/* One block is taken to fill a multiprocessor, as its registers or its shared memory may. */
static double share_of(const struct sb_op *op, const struct sb_context_record *context)
{
    if (op->action != SB_ACTION_KERNEL || !context->multiprocessors)
        return 1;
    const uint32_t *grid = op->detail.launch.geometry.grid;
    double share = (double)grid[0] * grid[1] * grid[2] / context->multiprocessors;
    return share < 1 ? share : 1;
}

static bool has_several_streams(const struct sb_timed_op *batch, size_t count)
{
    uint32_t stream = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_estimated_kernel(batch[i].op))
            continue;
        if (stream && stream != batch[i].op->stream)
            return true;
        stream = batch[i].op->stream;
    }
    return false;
}

void sb_doubt_crowded_runs(struct sb_timeline *timeline, const struct sb_timed_op *batch,
                           size_t count)
{
    if (!has_several_streams(batch, count))
        return;
    const struct sb_definitions *definitions = timeline->definitions;
    SB_LIST(struct change) changes = {0};
    for (size_t i = 0; i < count; i++) {
        struct sb_op *op = batch[i].op;
        if (!is_estimated_kernel(op))
            continue;
        const struct sb_context_record *context =
            &definitions->contexts.items[definitions->streams.items[op->stream].context];
        double share = share_of(op, context);
        *SB_APPEND(changes) =
            (struct change){op, op->own.start_ns, context->device, true, share >= 1, share};
        *SB_APPEND(changes) =
            (struct change){op, op->worked_until_ns, context->device, false, share >= 1, share};
    }
    SB_SORT(changes, by_device_and_time);

    /* Running totals of the time without room: for a small kernel, and for one that would fill the
     * GPU but can begin on whatever is free. A run's part is their growth from its start to its
     * end. */
    uint64_t crowded_ns[2] = {0};
    uint64_t last_ns = 0;
    double load = 0;
    SB_EACH (change, changes) {
        crowded_ns[false] += load > 1 + 1e-6 ? change->at_ns - last_ns : 0;
        crowded_ns[true] += load > 2 - 1e-6 ? change->at_ns - last_ns : 0;
        last_ns = change->at_ns;
        load += change->is_start ? change->share : -change->share;
        if (change->is_start)
            change->op->own.doubt_ns -= crowded_ns[change->fills];
        else
            change->op->own.doubt_ns += crowded_ns[change->fills];
    }
    free(changes.items);
}
