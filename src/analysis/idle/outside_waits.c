#include "analysis/idle/outside_waits.h"

#include "analysis/blame/blame.h"

#include <stdlib.h>

#define NAME "wait outside CUDA"

/* From the end of the work until the thread that waits for it is awake. */
#define WAKING_NS SB_MS
/* And until a sample or a call shows that, with a quiet watcher. */
#define NOTICING_NS (5 * SB_MS)
#define MAX_LOOKED_BACK 4096

/* Samples in a row that found a thread blocked at one line. */
struct block {
    struct sb_held_sample *first;
    struct sb_held_sample *last;
    uint64_t from_ns;
    uint64_t resumed_ns;
    bool saw_work;
};

static bool may_wait(struct sb_input *input, const struct sb_held_sample *sample)
{
    if (sample->look.kind != SB_HOST_LOCK && sample->look.kind != SB_HOST_UNKNOWN)
        return false;
    struct sb_origin origin = sb_name_origin(input, sample->look.stack);
    return sample->look.stack && !origin.activity && !origin.role &&
           (sample->look.kind == SB_HOST_LOCK || origin.is_in_jax);
}

static struct block block_from(struct sb_input *input, struct sb_sampled_thread *thread,
                               struct sb_held_sample *first)
{
    const struct sb_held_sample *end = thread->samples.items + thread->samples.count;
    const struct sb_site *site = sb_name_origin(input, first->look.stack).site;
    struct block block = {first, first, first->since_ns ? first->since_ns : first->at_ns, 0, false};
    if (first > thread->samples.items && first[-1].at_ns > first->since_ns)
        block.from_ns = sb_middle(first[-1].at_ns, first->at_ns);
    const struct sb_held_sample *next = first + 1;
    for (; next < end && next->since_ns == first->since_ns && may_wait(input, next) &&
           sb_name_origin(input, next->look.stack).site == site;
         next++)
        block.last++;
    /* A sample says that work was pending only once its thread has long been quiet. */
    block.saw_work = sb_name_origin(input, first->look.stack).is_in_jax;
    for (const struct sb_held_sample *sample = first; sample < next; sample++)
        block.saw_work |= sample->gpu_busy;
    block.resumed_ns = sb_min(first->until_ns, next < end ? next->at_ns : SB_NEVER);
    return block;
}

/* The last work that can have ended before the thread went on, and whether more was pending. */
static struct sb_op *last_work(struct sb_timeline *timeline, const struct block *block,
                               bool *more_was_pending)
{
    struct sb_op *last = NULL;
    SB_EACH (id, timeline->active_streams) {
        const struct sb_stream_state *stream = &timeline->streams.items[*id];
        size_t end = sb_stream_first_ending_after(stream, block->resumed_ns + NOTICING_NS);
        end = sb_min(end + 1, stream->ops.count);
        for (size_t looked = 0; end-- && looked < MAX_LOOKED_BACK; looked++) {
            struct sb_op *op = stream->ops.items[end];
            if (op->entered_ns >= block->resumed_ns)
                continue;
            if (sb_op_is_bounded(op) && op->earliest_ns <= block->resumed_ns) {
                last = !last || op->worked_until_ns > last->worked_until_ns ? op : last;
                break;
            }
            *more_was_pending |= op->entered_ns < block->last->at_ns;
        }
    }
    return last;
}

/* Then that call is the stall, and this thread only waited for that one. */
static bool has_call_that_waited(const struct sb_tracker *tracker, const struct block *block,
                                 uint64_t ended_ns)
{
    SB_EACH (call, tracker->long_calls)
        if (sb_overlap(call->entry_ns, call->return_ns, block->from_ns, ended_ns) >
            (ended_ns - block->from_ns) / 2)
            return true;
    return false;
}

static struct sb_op *awaited_work(struct sb_outside_waits *waits, struct sb_tracker *tracker,
                                  const struct block *block)
{
    struct sb_origin origin = sb_name_origin(tracker->input, block->first->look.stack);
    bool more_was_pending = false;
    struct sb_op *op = last_work(&tracker->timeline, block, &more_was_pending);
    uint64_t ended_ns = op ? sb_min(op->worked_until_ns, block->resumed_ns) : 0;
    bool went_on = op && ended_ns > block->from_ns && op->latest_ns > block->first->at_ns &&
                   op->latest_ns + WAKING_NS >= block->last->at_ns;
    if (origin.is_in_jax)
        return went_on ? op : NULL;
    /* A thread that waits for another's launches, as in backward(), waits for the host. */
    went_on = went_on && op->entered_ns < block->first->at_ns;
    /* Any other lock may be freed just then by chance, so its line must make a habit of it. */
    went_on = went_on && !more_was_pending && block->resumed_ns <= op->latest_ns + NOTICING_NS;
    int64_t *lead = SB_ITEM_FOR(&waits->site_index, SB_KEY(SB_WORD(origin.site)), waits->leads);
    *lead += went_on ? 1 : -2;
    return went_on && *lead > 0 && !has_call_that_waited(tracker, block, ended_ns) ? op : NULL;
}

static void judge_thread(struct sb_outside_waits *waits, struct sb_tracker *tracker, uint32_t id,
                         struct sb_sampled_thread *thread, uint64_t until_ns, bool is_last)
{
    uint64_t *judged_ns = SB_ITEM_AT(waits->judged_ns, id);
    thread->first_unjudged = 0;
    for (size_t i = sb_first_sample_from(thread, *judged_ns); i < thread->samples.count; i++) {
        struct sb_held_sample *sample = &thread->samples.items[i];
        if (!may_wait(tracker->input, sample))
            continue;
        struct block block = block_from(tracker->input, thread, sample);
        if (block.resumed_ns > until_ns && !is_last) {
            waits->open_since_ns = sb_min(waits->open_since_ns, block.from_ns);
            thread->first_unjudged = i + 1;
            return;
        }
        block.resumed_ns = sb_min(block.resumed_ns, until_ns);
        i += (size_t)(block.last - block.first);
        *judged_ns = block.last->at_ns + 1;
        struct sb_op *op = block.saw_work ? awaited_work(waits, tracker, &block) : NULL;
        if (!op)
            continue;
        *SB_APPEND(waits->found) = (struct sb_outside_wait){
            id, sample->look.stack, sample->range, block.from_ns, block.resumed_ns, sb_op_hold(op)};
        for (; sample <= block.last; sample++)
            sample->is_wait = true;
    }
}

static int by_end(const void *left, const void *right)
{
    const struct sb_outside_wait *a = left, *b = right;
    return a->resumed_ns != b->resumed_ns ? sb_order(a->resumed_ns, b->resumed_ns)
                                          : sb_order(a->thread, b->thread);
}

static void clear(struct sb_outside_waits *waits)
{
    SB_EACH (wait, waits->found)
        sb_op_release(wait->op);
    waits->found.count = waits->taken = 0;
}

void sb_find_outside_waits(struct sb_outside_waits *waits, struct sb_tracker *tracker,
                           struct sb_samples *samples, uint64_t until_ns, bool is_last)
{
    clear(waits);
    waits->open_since_ns = SB_NEVER;
    for (uint32_t id = 1; id < samples->threads.count; id++)
        judge_thread(waits, tracker, id, &samples->threads.items[id], until_ns, is_last);
    SB_SORT(waits->found, by_end);
}

const struct sb_outside_wait *sb_next_outside_wait(struct sb_outside_waits *waits, uint64_t by_ns)
{
    bool is_due =
        waits->taken < waits->found.count && waits->found.items[waits->taken].resumed_ns <= by_ns;
    return is_due ? &waits->found.items[waits->taken++] : NULL;
}

void sb_blame_outside_wait(struct sb_tracker *tracker, struct sb_observing *observing,
                           const struct sb_outside_wait *wait, struct sb_blamed *blamed)
{
    struct sb_input *input = tracker->input;
    sb_resolve(&tracker->timeline, &tracker->baselines, wait->op);
    uint64_t end_ns = sb_clamp(wait->op->end_ns, wait->from_ns, wait->resumed_ns);
    struct sb_op join = {.first_edge.op = wait->op};
    struct sb_call call = {
        .entry = {.thread = wait->thread,
                  .entry_ns = wait->from_ns,
                  .stack = wait->stack,
                  .range = wait->range},
        .exit.return_ns = end_ns,
        .action = SB_ACTION_SYNCHRONIZE,
        .wait = SB_WAIT_UNENDED,
        .awaited = &join,
    };
    blamed->thread = wait->thread;
    blamed->stack = wait->stack;
    blamed->call = sb_intern(&input->result->strings, NAME);
    blamed->range = sb_name_range(input, wait->range).path;
    blamed->entry_ns = wait->from_ns;
    blamed->ns = end_ns - wait->from_ns;
    /* The rest is the framework's own, as between a kernel and the copy of its result. */
    uint64_t rest_ns = blamed->ns - sb_blame_wait(tracker, observing, &call, blamed);
    if (rest_ns)
        *SB_APPEND(blamed->parts) = (struct sb_part){.key.kind = SB_CAUSE_DRIVER, .ns = rest_ns};
}

void sb_outside_waits_free(struct sb_outside_waits *waits)
{
    clear(waits);
    free(waits->found.items);
    free(waits->judged_ns.items);
    free(waits->leads.items);
    sb_index_clear(&waits->site_index);
}
