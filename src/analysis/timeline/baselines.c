#include "analysis/timeline/baselines.h"

#include "analysis/input/copy_speeds.h"

#include <stdlib.h>

/* Beyond this many kinds of call and operation, new ones are not learnt. A program whose shapes
 * never repeat has no end of exact ones, so those may take only half. */
#define MAX_SAMPLES 32768

/* How often a watcher that may not spin polls a stall. */
#define COARSE_GAP_NS (100 * SB_US)
#define FEWEST_SAMPLED_RUNS 8

/* A watcher that spins polls every few microseconds, which is still coarse for a run this short. */
#define SPINNING_DOUBT_NS (25 * SB_US)
#define SHORT_RUN_NS (200 * SB_US)

#define TYPICAL_CALL_NS (5 * SB_US)
#define FREAK_WAIT_NS (4 * TYPICAL_CALL_NS)
#define TYPICAL_COPY_NS (8 * SB_US)
#define TYPICAL_CONTEXT_END_NS (60 * SB_MS)

enum key_kind {
    KEY_COST,
    KEY_DURATION_AT_SITE,
    KEY_DURATION_BY_NAME,
};

void sb_baselines_free(struct sb_baselines *baselines)
{
    sb_index_clear(&baselines->index);
    free(baselines->samples.items);
}

/* NULL if nothing was learnt of that kind. */
static struct sb_sample *find_sample(const struct sb_baselines *baselines, const struct sb_key *key)
{
    size_t number = 0;
    return sb_index_find(&baselines->index, key, &number) ? &baselines->samples.items[number]
                                                          : NULL;
}

/* NULL if there is no room for it. */
static struct sb_sample *sample_for(struct sb_baselines *baselines, const struct sb_key *key)
{
    size_t most = key->words[0] == KEY_DURATION_AT_SITE ? MAX_SAMPLES / 2 : MAX_SAMPLES;
    if (baselines->samples.count < most)
        return SB_ITEM_FOR(&baselines->index, key, baselines->samples);
    return find_sample(baselines, key);
}

static void learn(struct sb_baselines *baselines, const struct sb_key *key, uint64_t ns)
{
    struct sb_sample *sample = sample_for(baselines, key);
    if (!sample)
        return;
    sample->least_ns = sample->seen ? sb_min(sample->least_ns, ns) : ns;
    /* Reservoir sampling, with a hash for its random numbers so that a report is repeatable. */
    uint64_t slot = sample->seen++;
    if (slot >= SB_SAMPLE_SIZE)
        slot = ((sample->seen * 0x9e3779b97f4a7c15ULL) >> 24) % sample->seen;
    if (slot < SB_SAMPLE_SIZE) {
        sample->values_ns[slot] = sb_max(ns, 1);
        sample->median_ns = 0;
    }
}

static uint64_t median(struct sb_baselines *baselines, const struct sb_key *key)
{
    struct sb_sample *sample = find_sample(baselines, key);
    if (!sample)
        return 0;
    if (!sample->median_ns && sample->seen) {
        size_t count = sb_min(sample->seen, SB_SAMPLE_SIZE);
        qsort(sample->values_ns, count, sizeof *sample->values_ns, sb_compare_ns);
        sample->median_ns = sample->values_ns[(count - 1) / 2];
    }
    return sample->median_ns;
}

/* Sizes of one class agree to within a quarter. */
static uint64_t size_class(uint64_t size)
{
    unsigned shift = 61 - (unsigned)__builtin_clzll(size | 4);
    return (uint64_t)shift << 8 | size >> shift;
}

static uint64_t copy_class(const struct sb_copy_detail *copy)
{
    return size_class(sb_max(copy->bytes, 4096)) << 16 | (uint64_t)copy->source_kind << 8 |
           copy->destination_kind;
}

static struct sb_key cost_key(const struct sb_call_record *call, enum sb_action action)
{
    return *SB_KEY(KEY_COST, call->api,
                   sb_action_moves_bytes(action) ? copy_class(&call->detail.copy)
                   : action == SB_ACTION_GRAPH   ? call->detail.subject.name_string
                                                 : 0);
}

void sb_learn_call_cost(struct sb_baselines *baselines, const struct sb_call_record *call,
                        enum sb_action action, uint64_t ns)
{
    struct sb_key key = cost_key(call, action);
    learn(baselines, &key, ns);
}

uint64_t sb_typical_cost(const struct sb_call_record *call, enum sb_action action)
{
    const struct sb_copy_detail *copy = &call->detail.copy;
    if (action == SB_ACTION_END_CONTEXT)
        return TYPICAL_CONTEXT_END_NS;
    if (action != SB_ACTION_COPY)
        return TYPICAL_CALL_NS;
    bool is_pageable =
        copy->source_kind == SB_MEMORY_PAGEABLE || copy->destination_kind == SB_MEMORY_PAGEABLE;
    return TYPICAL_COPY_NS +
           copy->bytes / (is_pageable ? SB_PAGEABLE_BYTES_PER_NS : SB_PCIE_5_BYTES_PER_NS);
}

uint64_t sb_baseline_cost(struct sb_baselines *baselines, const struct sb_call_record *call,
                          enum sb_action action)
{
    struct sb_key key = cost_key(call, action);
    uint64_t ns = median(baselines, &key);
    const struct sb_sample *sample = find_sample(baselines, &key);
    if (action != SB_ACTION_SYNCHRONIZE || ns <= FREAK_WAIT_NS || !sample)
        return ns ? ns : sb_typical_cost(call, action);
    /* In a loop of launches and waits, a wait may find nothing to do only when the thread is being
     * held up. That time must not come off every kernel. */
    return sample->seen < FEWEST_SAMPLED_RUNS ? TYPICAL_CALL_NS
                                              : sb_max(sample->least_ns, TYPICAL_CALL_NS);
}

static struct sb_key duration_key(const struct sb_op *op, enum key_kind kind)
{
    const struct sb_geometry *shape = &op->detail.launch.geometry;
    struct sb_key key = {{kind, SB_WORD(op->descriptor->key.name)}};
    if (kind == KEY_DURATION_AT_SITE)
        key.words[2] = op->descriptor->stack;
    if (op->action == SB_ACTION_KERNEL) {
        uint64_t blocks = (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
        key.words[3] = kind == KEY_DURATION_AT_SITE ? blocks : size_class(blocks);
        key.words[4] = (uint64_t)shape->block[0] * shape->block[1] * shape->block[2];
    } else if (sb_action_moves_bytes(op->action)) {
        key.words[3] = copy_class(&op->detail.copy);
    }
    return key;
}

/* How long it ran by the middles of the times that bound its start and its end. */
struct reading {
    uint64_t ns;
    uint64_t doubt_ns; /* SB_NEVER if they are not known */
    bool was_queued;   /* a poll found it waiting behind other work */
};

static struct reading read_duration(const struct sb_op *op)
{
    struct sb_ready ready = sb_op_ready(op);
    if (!sb_op_is_bounded(op) || ready.latest_ns == SB_NEVER || op->ambiguous ||
        op->finished_in_call)
        return (struct reading){.doubt_ns = SB_NEVER};
    uint64_t first_start_ns = sb_max(op->from_ns, ready.earliest_ns);
    uint64_t last_start_ns = sb_max(op->from_ns, ready.latest_ns);
    uint64_t first_end_ns = sb_max(op->earliest_ns, first_start_ns);
    return (struct reading){
        .ns = sb_minus_or_zero(sb_middle(first_end_ns, op->latest_ns),
                               sb_middle(first_start_ns, last_start_ns)),
        .doubt_ns = last_start_ns - first_start_ns + sb_minus_or_zero(op->latest_ns, first_end_ns),
        .was_queued = op->from_ns <= ready.earliest_ns,
    };
}

uint64_t sb_seen_duration(const struct sb_op *op)
{
    if (op->activities.count == 1)
        return op->activities.items->end_ns - op->activities.items->start_ns;
    struct reading reading = read_duration(op);
    return reading.doubt_ns <= sb_max(4 * SB_US, reading.ns / 4) ? reading.ns : 0;
}

/* The last one before it in its stream that a poll found pending, or NULL. */
static const struct sb_op *polled_before(const struct sb_op *op)
{
    const struct sb_op *before = op->first_edge.op;
    while (before && before->stream == op->stream && (!before->descriptor || before->brief))
        before = before->first_edge.op;
    return before && before->stream == op->stream && before->earliest_ns && !before->ambiguous
               ? before
               : NULL;
}

static void add_poll_sample(struct sb_poll_samples *sum, uint64_t ns, double weight)
{
    sum->ns += weight * (double)ns;
    sum->runs += weight;
}

static void learn_poll_sample(struct sb_baselines *baselines, const struct sb_op *op, uint64_t ns,
                              double weight)
{
    add_poll_sample(&baselines->all_poll_samples, ns, weight);
    for (enum key_kind kind = KEY_DURATION_AT_SITE; kind <= KEY_DURATION_BY_NAME; kind++) {
        struct sb_key key = duration_key(op, kind);
        struct sb_sample *sample = sample_for(baselines, &key);
        if (sample)
            add_poll_sample(&sample->poll_samples, ns, weight);
    }
}

/* In a busy queue, a poll finds an operation running with a chance in proportion to its length. So
 * if that one gets all the time since the last poll, and those that ran unseen in between get none,
 * each kind's mean is its duration. */
static void learn_from_poll(struct sb_baselines *baselines, const struct sb_op *found)
{
    /* No poll finds a brief one, and a loop of them would each look back over all the others. */
    const struct sb_op *op = found->ambiguous || found->brief ? NULL : polled_before(found);
    if (!op || found->earliest_ns <= op->earliest_ns || found->from_ns > op->earliest_ns ||
        !sb_op_is_bounded(op) || sb_op_ready(found).latest_ns > op->latest_ns)
        return;
    uint64_t gap_ns = sb_max(sb_minus_or_zero(op->latest_ns, op->earliest_ns), COARSE_GAP_NS);
    double weight = (double)COARSE_GAP_NS / (double)gap_ns;
    learn_poll_sample(baselines, found, found->earliest_ns - op->earliest_ns, weight);
    for (const struct sb_op *before;
         (before = polled_before(op)) && before->earliest_ns == op->earliest_ns; op = before)
        learn_poll_sample(baselines, op, 0, weight);
}

/* Each reading is off by up to a poll's gap, but in a busy queue as often one way as the other. */
static void learn_short_run(struct sb_baselines *baselines, const struct sb_op *op)
{
    struct reading reading = read_duration(op);
    if (!reading.was_queued || reading.doubt_ns > SPINNING_DOUBT_NS || reading.ns > SHORT_RUN_NS)
        return;
    for (enum key_kind kind = KEY_DURATION_AT_SITE; kind <= KEY_DURATION_BY_NAME; kind++) {
        struct sb_key key = duration_key(op, kind);
        struct sb_sample *sample = sample_for(baselines, &key);
        if (sample)
            add_poll_sample(&sample->short_runs, reading.ns, 1);
    }
}

/* The middle of wide bounds is a poor reading, above all where a wait for other work set one of
 * them. Many of those would crowd out the close readings that they agree with. */
static void learn_duration(struct sb_baselines *baselines, const struct sb_key *key, uint64_t ns,
                           uint64_t doubt_ns)
{
    struct sb_sample *sample = sample_for(baselines, key);
    if (!sample)
        return;
    sample->seen_closely += doubt_ns <= SPINNING_DOUBT_NS;
    if (doubt_ns > COARSE_GAP_NS && sample->seen_closely >= FEWEST_SAMPLED_RUNS) {
        uint64_t median_ns = median(baselines, key);
        if (sb_max(ns, median_ns) - sb_min(ns, median_ns) <= doubt_ns / 2)
            return;
    }
    learn(baselines, key, ns);
}

static void learn_shared_mark(struct sb_baselines *baselines, const struct sb_op *op)
{
    struct sb_key key = duration_key(op, KEY_DURATION_AT_SITE);
    struct sb_sample *sample = sample_for(baselines, &key);
    if (sample)
        sample->has_shared_marks = true;
}

bool sb_has_shared_marks(const struct sb_baselines *baselines, const struct sb_op *op)
{
    struct sb_key key = duration_key(op, KEY_DURATION_AT_SITE);
    const struct sb_sample *sample = find_sample(baselines, &key);
    return sample && sample->has_shared_marks;
}

void sb_learn_op_duration(struct sb_baselines *baselines, const struct sb_op *op)
{
    uint64_t ns = op->descriptor ? sb_seen_duration(op) : 0;
    for (enum key_kind kind = KEY_DURATION_AT_SITE; ns && kind <= KEY_DURATION_BY_NAME; kind++) {
        struct sb_key key = duration_key(op, kind);
        learn_duration(baselines, &key, ns, op->activities.count ? 0 : read_duration(op).doubt_ns);
    }
    if (op->descriptor && !ns)
        learn_from_poll(baselines, op);
    if (op->descriptor && !op->brief && !op->unmarked && !op->activities.count)
        learn_short_run(baselines, op);
    if (op->descriptor && op->unmarked)
        learn_shared_mark(baselines, op);
}

uint64_t sb_baseline_duration(struct sb_baselines *baselines, const struct sb_op *op)
{
    uint64_t ns = 0;
    for (enum key_kind kind = KEY_DURATION_AT_SITE; !ns && kind <= KEY_DURATION_BY_NAME; kind++) {
        struct sb_key key = duration_key(op, kind);
        ns = median(baselines, &key);
    }
    return ns;
}

uint64_t sb_least_duration(const struct sb_baselines *baselines, const struct sb_op *op)
{
    struct sb_key key = duration_key(op, KEY_DURATION_AT_SITE);
    const struct sb_sample *sample = find_sample(baselines, &key);
    return sample ? sample->least_ns : 0;
}

/* 0 unless short runs are many, and most of those that were timed. */
static uint64_t mean_of_short_runs(struct sb_baselines *baselines, const struct sb_key *key)
{
    const struct sb_sample *sample = find_sample(baselines, key);
    if (!sample)
        return 0;
    struct sb_poll_samples sum = sample->short_runs;
    bool is_typical = sum.runs >= FEWEST_SAMPLED_RUNS && 2 * sum.runs > (double)sample->seen;
    return is_typical ? sb_max((uint64_t)(sum.ns / sum.runs), 1) : 0;
}

uint64_t sb_likely_duration(struct sb_baselines *baselines, const struct sb_op *op)
{
    uint64_t ns = 0;
    for (enum key_kind kind = KEY_DURATION_AT_SITE; !ns && kind <= KEY_DURATION_BY_NAME; kind++) {
        struct sb_key key = duration_key(op, kind);
        ns = mean_of_short_runs(baselines, &key);
        ns = ns ? ns : median(baselines, &key);
    }
    const struct sb_poll_samples *all = &baselines->all_poll_samples;
    for (enum key_kind kind = KEY_DURATION_AT_SITE; !ns && kind <= KEY_DURATION_BY_NAME; kind++) {
        struct sb_key key = duration_key(op, kind);
        const struct sb_sample *sample = find_sample(baselines, &key);
        if (all->ns <= 0 || !sample)
            continue;
        /* One more poll's worth of the average operation keeps a rare one near an even share. */
        struct sb_poll_samples own = sample->poll_samples;
        double mean_ns =
            (own.ns + COARSE_GAP_NS) / (own.runs + COARSE_GAP_NS * all->runs / all->ns);
        if (own.runs >= FEWEST_SAMPLED_RUNS)
            ns = sb_max((uint64_t)mean_ns, 1);
    }
    return ns;
}
