#include "analysis/kernels/run_times.h"

#include <math.h>

/* From one kernel's end to the start of the next in a queue, and by how much that varies with the
 * kernel and the GPU. The last is the same for a kernel that has nothing before it. */
#define QUEUE_GAP_NS 1300
#define QUEUE_GAP_DOUBT_NS 1000
#define LAUNCH_DOUBT_NS 5000

/* A short run gets all the passes that it needs. A long one, whose kinds may never settle, gets so
 * many for each operation, and saves up what it does not use. */
#define FIRST_LINK_PASSES 2500000
#define PASSES_FOR_EACH ((size_t)3)

#define CLOSE_POLLS_NS (100 * SB_US)

/* How many runs a broad kind's length is worth to a new narrow one. */
#define BROAD_GUESS_WEIGHT 0.5

static size_t passes_left(const struct sb_work_kinds *kinds, size_t count)
{
    return sb_minus_or_zero(FIRST_LINK_PASSES + PASSES_FOR_EACH * kinds->link_count,
                            kinds->link_passes) /
           count;
}

static bool has_new_kind(const struct sb_work_kinds *kinds, const struct sb_batch *batch)
{
    for (const struct sb_work *work = batch->works; work < batch->works + batch->count; work++)
        if (work->is_estimated && !sb_kind_of(kinds, work, SB_NARROW_KIND)->length.was_fitted)
            return true;
    return false;
}

static void fit(struct sb_work_kinds *kinds, struct sb_batch *batch, enum sb_kind_level level,
                size_t most_passes)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct sb_work *work = &batch->works[i];
        if (!work->is_estimated)
            continue;
        struct sb_length *length = batch->lengths[i] = &sb_kind_of(kinds, work, level)->length;
        if (level == SB_NARROW_KIND && length->mean_ns <= 0) {
            length->mean_ns = sb_kind_of(kinds, work, SB_BROAD_KIND)->length.mean_ns;
            length->variance = sb_kind_of(kinds, work, SB_BROAD_KIND)->length.variance;
            length->weight = BROAD_GUESS_WEIGHT;
        }
    }
    kinds->link_passes +=
        batch->count * sb_fit_lengths(batch->links, batch->lengths, batch->count, most_passes);
}

static uint64_t fitted_end_ns(const struct sb_batch *batch, size_t index)
{
    const struct sb_work *work = &batch->works[index];
    double end_ns =
        fmin(fmax(batch->links[index].end_ns, -(double)batch->origin_ns), (double)SB_MAX_TIME_NS);
    return work->ends_a_wait ? work->high_ns
                             : sb_clamp(batch->origin_ns + (uint64_t)(int64_t)end_ns, work->low_ns,
                                        work->high_ns);
}

static void settle_end(struct sb_batch *batch, size_t index)
{
    const struct sb_work *work = &batch->works[index];
    struct sb_op *op = work->op;
    if (work->is_linked)
        op->worked_until_ns = sb_ready_to_work_ns(op);
    if (!work->is_estimated)
        return;
    uint64_t start_ns = sb_clamp(op->worked_until_ns, sb_handed_over_ns(op), op->latest_ns);
    op->worked_until_ns =
        sb_max(fitted_end_ns(batch, index), sb_min(start_ns + SB_SHORTEST_RUN_NS, op->latest_ns));

    bool was_queued = start_ns > sb_handed_over_ns(op);
    uint64_t ns = op->worked_until_ns - start_ns;
    uint64_t latency_ns = was_queued ? QUEUE_GAP_NS : ns < SB_SOON_NS ? 0 : SB_SEEN_DONE_LATER_NS;
    op->own.has_begun = true;
    op->own.start_ns = start_ns;
    op->own.ns = sb_max(sb_minus_or_zero(ns, latency_ns), sb_min(ns, SB_SHORTEST_RUN_NS));
    op->own.doubt_ns = was_queued ? QUEUE_GAP_DOUBT_NS : LAUNCH_DOUBT_NS;
}

static struct sb_poll_distances distances_of(const struct sb_work *work)
{
    const struct sb_op *op = work->op;
    uint64_t last_start_ns =
        work->has_rival ? sb_min(sb_op_ready(op).latest_ns, work->high_ns) : sb_last_start_ns(work);
    return (struct sb_poll_distances){
        (double)sb_minus_or_zero(op->own.start_ns, sb_first_start_ns(work)),
        (double)sb_minus_or_zero(last_start_ns, op->own.start_ns),
        (double)sb_minus_or_zero(op->worked_until_ns, work->low_ns),
        (double)sb_minus_or_zero(work->high_ns, op->worked_until_ns),
    };
}

static void note_nearest_polls(struct sb_poll_distances *nearest, struct sb_poll_distances run)
{
    nearest->before_start_ns = fmin(nearest->before_start_ns, run.before_start_ns);
    nearest->after_start_ns = fmin(nearest->after_start_ns, run.after_start_ns);
    nearest->before_end_ns = fmin(nearest->before_end_ns, run.before_end_ns);
    nearest->after_end_ns = fmin(nearest->after_end_ns, run.after_end_ns);
}

static double widest_error_ns(struct sb_poll_distances polls)
{
    return fmax(polls.before_start_ns + polls.after_end_ns,
                polls.after_start_ns + polls.before_end_ns);
}

/* A run's own polls bound its error for certain. Failing those, it is as sure as its kind: polls
 * must have come near both its ends from both sides, as they may keep in step with the program. */
static void settle_doubt(const struct sb_work *work, const struct sb_chain_link *link,
                         const struct sb_work_kind *kind)
{
    const struct sb_length *length = &kind->length;
    struct sb_op *op = work->op;
    struct sb_poll_distances own = distances_of(work);
    if (work->ends_a_wait && !sb_is_outlier(link, length))
        own.before_end_ns =
            fmin(own.before_end_ns, kind->nearest_before_return_ns + fabs(sb_difference_ns(link)));
    double doubt_ns = widest_error_ns(own);
    double kind_doubt_ns = widest_error_ns(kind->nearest) + fabs(sb_difference_ns(link));
    /* Its own spread, and its part of the error in a mean that all the kind's runs share. */
    double unseen = fmax(1 - link->stiffness * link->length.variance, 0);
    double variance = unseen * length->variance * (length->runs + length->weight) /
                      fmax(fmax(length->exact_runs, length->weight), 1e-9);
    if (!work->has_rival && !sb_is_outlier(link, length) &&
        kind_doubt_ns + SB_STANDARD_DEVIATIONS * sqrt(variance / length->runs) < doubt_ns) {
        doubt_ns = kind_doubt_ns;
        op->own.variance_us2 =
            (uint64_t)fmin(ceil(variance / (SB_US * SB_US)), (double)SB_MAX_TIME_NS);
    }
    if (op->ambiguous || op->sharing_streams || op->given_up)
        doubt_ns += (double)op->own.ns;
    op->own.doubt_ns += (uint64_t)fmin(doubt_ns, (double)SB_MAX_TIME_NS);
}

static bool was_closely_polled(const struct sb_work *work)
{
    return work && work->high_ns - work->low_ns < CLOSE_POLLS_NS;
}

/* Polls turn close when a wait begins. A run that lasted into one says nothing of those that did
 * not. */
static bool was_timed_for_its_length(const struct sb_work *work)
{
    return was_closely_polled(work) && work->low_ns > work->launch_ns + CLOSE_POLLS_NS &&
           !was_closely_polled(work->before);
}

static void note_polls(struct sb_work_kind *kind, const struct sb_work *work)
{
    struct sb_poll_distances run = distances_of(work);
    if (work->ends_a_wait)
        kind->nearest_before_return_ns = fmin(kind->nearest_before_return_ns, run.before_end_ns);
    if (!was_timed_for_its_length(work))
        note_nearest_polls(&kind->nearest, run);
}

static void settle_doubts(struct sb_work_kinds *kinds, const struct sb_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->works[i].is_estimated && !sb_is_outlier(&batch->links[i], batch->lengths[i]))
            note_polls(sb_kind_of(kinds, &batch->works[i], SB_NARROW_KIND), &batch->works[i]);
    for (size_t i = 0; i < batch->count; i++)
        if (batch->works[i].is_estimated)
            settle_doubt(&batch->works[i], &batch->links[i],
                         sb_kind_of(kinds, &batch->works[i], SB_NARROW_KIND));
}

void sb_estimate_run_times(struct sb_work_kinds *kinds, const struct sb_timed_op *ops, size_t count)
{
    if (!count)
        return;
    struct sb_batch batch = sb_link_batch(ops, count);
    sb_sort_into_kinds(kinds, &batch);
    kinds->link_count += count;
    if (passes_left(kinds, count) > 2 * PASSES_FOR_EACH && has_new_kind(kinds, &batch))
        fit(kinds, &batch, SB_BROAD_KIND, passes_left(kinds, count) / 2);
    fit(kinds, &batch, SB_NARROW_KIND, passes_left(kinds, count));
    for (size_t i = 0; i < count; i++)
        settle_end(&batch, i);
    settle_doubts(kinds, &batch);
    sb_batch_free(&batch);
}
