#include "analysis/timeline/hardware_queues.h"

#define MAX_STREAMS_LOOKED_AT 128
/* So many blocks on each multiprocessor leave room for more. */
#define ROOMY_BLOCKS_PER_MULTIPROCESSOR 2

static uint64_t blocks_of(const struct sb_op *op)
{
    const uint32_t *grid = op->detail.launch.geometry.grid;
    return sb_min((uint64_t)grid[0] * grid[1], UINT32_MAX) * sb_min(grid[2], UINT16_MAX);
}

void sb_count_sharing_streams(struct sb_timeline *timeline, struct sb_op *op)
{
    uint32_t id = timeline->definitions->streams.items[op->stream].context;
    const struct sb_context_record *context = &timeline->definitions->contexts.items[id];
    size_t count = timeline->contexts.items[id].busy_streams.count;
    if (count <= SB_HARDWARE_QUEUES || context->flags & SB_CONTEXT_QUEUES_CHOSEN)
        return;
    const uint32_t *busy = timeline->contexts.items[id].busy_streams.items;
    uint32_t streams = 0;
    uint64_t blocks = 0;
    for (size_t i = sb_minus_or_zero(count, MAX_STREAMS_LOOKED_AT); i < count; i++) {
        const struct sb_op *tail = timeline->streams.items[busy[i]].tail;
        if (!tail || tail->latest_ns <= op->entered_ns)
            continue;
        streams++;
        const struct sb_op *work = tail->descriptor ? tail : tail->first_edge.op;
        blocks += work && work->action == SB_ACTION_KERNEL ? blocks_of(work) : 0;
    }
    if (streams > SB_HARDWARE_QUEUES &&
        blocks <= (uint64_t)context->multiprocessors * ROOMY_BLOCKS_PER_MULTIPROCESSOR)
        op->sharing_streams = streams;
}

/* With room on the GPU, a kernel runs about as long as it ever did. */
uint64_t sb_likely_queued_until_ns(struct sb_baselines *baselines, const struct sb_op *op)
{
    uint64_t least_ns = op->sharing_streams && op->resolved ? sb_least_duration(baselines, op) : 0;
    bool took_longer = least_ns && op->end_ns - op->start_ns > least_ns + least_ns / 2;
    return took_longer ? op->end_ns - least_ns : 0;
}
