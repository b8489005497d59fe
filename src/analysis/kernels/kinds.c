#include "analysis/kernels/kinds.h"

#include <math.h>
#include <stdlib.h>

/* Beyond this many, as when shapes never repeat, all are forgotten and learnt anew. */
#define MOST_KINDS 12000

/* A run that surely took this many times what the others can have taken is of another kind. */
#define UNLIKE_TIMES 4

/* How many runs that each took as long as they can have taken may all have escaped the polls. */
#define MOST_UNSEEN_RUNS 4

/* The part by which a length may have changed since the last batch, unseen. */
#define DRIFT_IN_A_BATCH 0.02

#define FEWEST_SEEN_RUNS 30
#define MOSTLY 0.9
#define STUCK_DEVIATIONS 3

#define SHORT_WORK_NS (50 * SB_US)
#define LONGEST_POLL_GAP_NS (2 * SB_MS)

enum key_kind {
    KEY_BROAD,
    KEY_UNLIKE,
    KEY_NARROW,
};

static size_t kind_for(struct sb_work_kinds *kinds, const struct sb_key *key)
{
    size_t number = sb_index_of(&kinds->index, key, kinds->all.count);
    if (number == kinds->all.count)
        *SB_APPEND(kinds->all) =
            (struct sb_work_kind){.nearest = {INFINITY, INFINITY, INFINITY, INFINITY},
                                  .nearest_before_return_ns = INFINITY};
    return number;
}

/* Sizes of one class agree to within a quarter. */
static uint64_t size_class(const struct sb_op *op)
{
    if (!op || !op->descriptor)
        return 0;
    const uint32_t *grid = op->detail.launch.geometry.grid;
    uint64_t size = op->action == SB_ACTION_KERNEL      ? (uint64_t)grid[0] * grid[1] * grid[2]
                    : sb_action_moves_bytes(op->action) ? op->detail.copy.bytes
                                                        : 0;
    unsigned shift = 61 - (unsigned)__builtin_clzll(size | 4);
    return (uint64_t)shift << 8 | size >> shift;
}

/* Lengths change as a program goes on, so what earlier batches showed counts for less and less. */
static void age(struct sb_work_kind *kind)
{
    struct sb_kind_sums old = kind->sums;
    kind->sums = (struct sb_kind_sums){.runs = old.runs / 2,
                                       .unmarked_runs = old.unmarked_runs / 2,
                                       .longest_ns = old.longest_ns / 2,
                                       .seen_ns = old.seen_ns / 2,
                                       .seen_poll_gap_ns = old.seen_poll_gap_ns / 2,
                                       .queued_poll_gap_ns = old.queued_poll_gap_ns / 2};
    double drift_ns = DRIFT_IN_A_BATCH * kind->length.mean_ns;
    kind->nearest.before_end_ns += drift_ns;
    kind->nearest.after_end_ns += drift_ns;
}

static struct sb_kind_sums *sums_of(struct sb_work_kinds *kinds, const struct sb_work *work,
                                    enum sb_kind_level level)
{
    struct sb_work_kind *kind = sb_kind_of(kinds, work, level);
    if (kind->last_batch != kinds->batch_count)
        age(kind);
    kind->last_batch = kinds->batch_count;
    return &kind->sums;
}

static void count_run(struct sb_kind_sums *sums, const struct sb_work *work)
{
    sums->runs++;
    sums->unmarked_runs += work->op->unmarked;
    sums->longest_ns += (double)sb_minus_or_zero(work->high_ns, sb_first_start_ns(work));
}

/* Many kernels have one grid for any input, but their neighbours' grids show the input's size. */
static void find_broad_kind(struct sb_work_kinds *kinds, struct sb_work *work)
{
    const struct sb_op *op = work->op;
    const struct sb_cause_key *key = &op->descriptor->key;
    work->kinds[SB_BROAD_KIND] =
        kind_for(kinds, SB_KEY(KEY_BROAD, SB_WORD(key->name), SB_WORD(key->site), size_class(op),
                               size_class(op->first_edge.op)));
    count_run(sums_of(kinds, work, SB_BROAD_KIND), work);
}

static void find_narrow_kind(struct sb_work_kinds *kinds, struct sb_work *work)
{
    const struct sb_kind_sums *sums = sums_of(kinds, work, SB_BROAD_KIND);
    uint64_t least_ns = sb_minus_or_zero(sb_sure_low_ns(work), sb_last_start_ns(work));
    if ((double)least_ns > UNLIKE_TIMES * sums->longest_ns / sums->runs) {
        work->kinds[SB_BROAD_KIND] =
            kind_for(kinds, SB_KEY(KEY_UNLIKE, work->kinds[SB_BROAD_KIND]));
        count_run(sums_of(kinds, work, SB_BROAD_KIND), work);
    }
    const struct sb_op_descriptor *own = work->op->descriptor;
    const struct sb_op *before = work->op->first_edge.op;
    work->kinds[SB_NARROW_KIND] = kind_for(
        kinds, SB_KEY(KEY_NARROW, work->kinds[SB_BROAD_KIND], own->stack, own->origin_stack,
                      before && before->descriptor ? SB_WORD(before->descriptor->key.name) : 0));
    count_run(sums_of(kinds, work, SB_NARROW_KIND), work);
}

/* In a queue, a poll finds an operation running with a chance in proportion to its length. So if
 * that one gets all the time since the poll before, each kind's mean is about its length. */
static void count_polls(struct sb_kind_sums *sums, const struct sb_work *work)
{
    uint64_t ready_ns = work->before ? sb_sure_low_ns(work->before) : 0;
    uint64_t low_ns = sb_sure_low_ns(work);
    uint64_t seen_ns = sb_minus_or_zero(low_ns, sb_max(work->launch_ns, ready_ns));
    uint64_t poll_gap_ns = work->high_ns - low_ns;
    if (ready_ns > work->launch_ns)
        sums->queued_poll_gap_ns += (double)poll_gap_ns;
    else
        seen_ns += sb_min(seen_ns, poll_gap_ns / 2);
    sums->latest.runs++;
    sums->latest.queued_runs += ready_ns > work->launch_ns;
    sums->latest.seen_runs += seen_ns > 0;
    sums->latest.seen_ns += (double)seen_ns;
    sums->seen_ns += (double)seen_ns;
    sums->seen_poll_gap_ns += seen_ns ? (double)poll_gap_ns : 0;
}

/* Polls may leave a kind free to be of any length up to their interval, and a few pauses would then
 * lengthen all its runs. But so many long runs would have been found running more often, by those
 * polls that could find them. */
static void limit_length(struct sb_work_kind *kind)
{
    const struct sb_kind_sums *sums = &kind->sums;
    double unseen_ns = MOST_UNSEEN_RUNS * sums->longest_ns / sums->runs;
    double watched_runs = sums->runs - sums->unmarked_runs * (1 - 1.0 / SB_POLLS_PER_TIMING);
    kind->length.most_ns =
        SB_SEEN_DONE_LATER_NS +
        (2 * (sums->seen_ns + sums->seen_poll_gap_ns) + unseen_ns) / watched_runs;
}

/* The mean length of the short work that found the GPU free, by how many polls found any of it
 * running. One kind alone is found too seldom to tell. */
static double mean_of_short_work_ns(const struct sb_batch *batch)
{
    double ns = 0;
    double runs = 1;
    for (const struct sb_work *work = batch->works; work < batch->works + batch->count; work++) {
        if (!work->is_estimated || sb_first_start_ns(work) > work->launch_ns ||
            work->low_ns > work->launch_ns + SHORT_WORK_NS)
            continue;
        runs++;
        ns += work->low_ns > work->launch_ns
                  ? (double)sb_min(work->high_ns - work->low_ns, LONGEST_POLL_GAP_NS)
                  : 0;
    }
    return ns / runs;
}

/* A kind that no poll found running gets half a poll's worth if it was queued. Otherwise it gets no
 * more than other short work. */
static void guess_length(struct sb_work_kind *kind, double short_work_ns)
{
    const struct sb_kind_sums *sums = &kind->sums;
    double queued_ns = sums->queued_poll_gap_ns / sums->runs / 2 / sums->runs;
    double alone_ns = fmin(sums->longest_ns / sums->runs / 2 / sums->runs, short_work_ns);
    if (kind->length.mean_ns <= 0)
        kind->length.mean_ns = fmax(sums->seen_ns / sums->runs, fmax(queued_ns, alone_ns));
}

/* When lengths change, a fit can stick at wrong ones that have the right sum. How often polls find
 * a queued kind running is a rough measure, but one that cannot stick. */
static void begin_anew_if_stuck(struct sb_work_kind *kind)
{
    const __typeof__(kind->sums.latest) *sums = &kind->sums.latest;
    if (!kind->length.was_fitted || sums->seen_runs < FEWEST_SEEN_RUNS ||
        sums->queued_runs < MOSTLY * sums->runs)
        return;
    double sampled_ns = sums->seen_ns / sums->runs;
    if (fabs(kind->length.mean_ns / sampled_ns - 1) > STUCK_DEVIATIONS / sqrt(sums->seen_runs))
        kind->length = (struct sb_length){.mean_ns = sampled_ns};
}

void sb_sort_into_kinds(struct sb_work_kinds *kinds, struct sb_batch *batch)
{
    if (kinds->all.count > MOST_KINDS) {
        sb_index_clear(&kinds->index);
        kinds->all.count = 0;
    }
    kinds->batch_count++;
    struct sb_work *end = batch->works + batch->count;
    for (struct sb_work *work = batch->works; work < end; work++)
        if (work->is_estimated)
            find_broad_kind(kinds, work);
    for (struct sb_work *work = batch->works; work < end; work++) {
        if (!work->is_estimated)
            continue;
        find_narrow_kind(kinds, work);
        count_polls(sums_of(kinds, work, SB_BROAD_KIND), work);
        count_polls(sums_of(kinds, work, SB_NARROW_KIND), work);
    }
    double short_work_ns = mean_of_short_work_ns(batch);
    for (const struct sb_work *work = batch->works; work < end; work++) {
        if (!work->is_estimated)
            continue;
        guess_length(sb_kind_of(kinds, work, SB_BROAD_KIND), short_work_ns);
        begin_anew_if_stuck(sb_kind_of(kinds, work, SB_NARROW_KIND));
        limit_length(sb_kind_of(kinds, work, SB_BROAD_KIND));
        limit_length(sb_kind_of(kinds, work, SB_NARROW_KIND));
    }
}

void sb_work_kinds_free(struct sb_work_kinds *kinds)
{
    free(kinds->all.items);
    sb_index_clear(&kinds->index);
}
