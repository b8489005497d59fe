#include "analysis/idle/stretches.h"

/* A thread that makes its next call this soon, and was never seen between the two, was on its way
 * there. */
#define SHORT_INTERLUDE_NS SB_MS
/* A sample from this near still speaks for a piece that has none. They are sparser in a long
 * interlude. */
#define NEAR_NS (10 * SB_MS)
#define NEAR_ONE_IN 16

struct piece {
    uint64_t from_ns;
    uint64_t to_ns;
    bool is_idle;
    bool is_inferred;
};

bool sb_stack_is_telling(struct sb_input *input, uint32_t stack, uint32_t call_stack)
{
    struct sb_origin origin = sb_name_origin(input, stack);
    return stack && (origin.is_own || origin.site->python ||
                     (origin.site->function && !sb_name_origin(input, call_stack).is_own));
}

static struct sb_host_stretch place(struct sb_input *input, const struct sb_suspect *suspect,
                                    const struct sb_look *look)
{
    const struct sb_interlude *around = &suspect->interlude;
    struct sb_origin origin = sb_name_origin(input, look->stack);
    struct sb_host_stretch stretch = {
        .activity = origin.activity,
        .kind = look->kind,
        .holder = look->holder_stack ? sb_name_origin(input, look->holder_stack).site : NULL,
        .stack = look->stack,
        .thread = suspect->thread,
    };
    if (look->kind == SB_HOST_DRIVER ||
        sb_stack_is_telling(input, look->stack, around->stack_after)) {
        stretch.site = origin.site;
        stretch.outer = origin.outer;
        stretch.inner = origin.inner;
        stretch.inner_via = origin.inner_via;
        stretch.via = origin.via ? origin.via : origin.runtime_call;
    } else {
        uint32_t next = suspect->handover_stack ? suspect->handover_stack : around->stack_after;
        stretch.site = sb_name_origin(input, next ? next : around->stack_before).site;
        stretch.after =
            around->stack_before ? sb_name_origin(input, around->stack_before).site : NULL;
    }
    return stretch;
}

static void append(struct sb_evidence *evidence, struct sb_host_stretch stretch, struct piece piece)
{
    if (piece.from_ns >= piece.to_ns)
        return;
    stretch.from_ns = piece.from_ns;
    stretch.to_ns = piece.to_ns;
    stretch.idle_ns = piece.is_idle ? piece.to_ns - piece.from_ns : 0;
    stretch.is_inferred = piece.is_inferred;
    *SB_APPEND(evidence->stretches) = stretch;
}

static void add(struct sb_evidence *evidence, const struct sb_suspect *suspect,
                const struct sb_look *look, struct piece piece)
{
    struct sb_host_stretch stretch = place(evidence->input, suspect, look);
    struct piece without_core = piece;
    uint64_t ns = piece.to_ns - piece.from_ns;
    float descheduled = look->descheduled;
    if (look->kind == SB_HOST_COMPUTE && !suspect->worker)
        sb_measure_descheduled(sb_sampled_thread(&evidence->samples, suspect->thread),
                               piece.from_ns, piece.to_ns, &descheduled);
    piece.to_ns -= sb_min((uint64_t)((double)ns * descheduled), ns);
    without_core.from_ns = piece.to_ns;
    append(evidence, stretch, piece);
    stretch.kind = SB_HOST_DESCHEDULED;
    append(evidence, stretch, without_core);
}

static const struct sb_held_sample *nearest(struct sb_evidence *evidence, uint32_t id,
                                            const struct sb_interlude *within, uint64_t at_ns)
{
    const struct sb_sampled_thread *thread = sb_sampled_thread(&evidence->samples, id);
    size_t next = sb_first_sample_from(thread, at_ns);
    const struct sb_held_sample *best = NULL;
    uint64_t best_ns = sb_max(NEAR_NS, (within->to_ns - within->from_ns) / NEAR_ONE_IN);
    for (size_t i = next ? next - 1 : 0; i <= next && i < thread->samples.count; i++) {
        const struct sb_held_sample *sample = &thread->samples.items[i];
        uint64_t apart_ns = sb_max(sample->at_ns, at_ns) - sb_min(sample->at_ns, at_ns);
        if (sample->at_ns >= within->from_ns && sample->at_ns < within->to_ns && !sample->is_wait &&
            apart_ns < best_ns) {
            best = sample;
            best_ns = apart_ns;
        }
    }
    return best;
}

static bool is_short(const struct sb_evidence *evidence, const struct sb_interlude *interlude)
{
    return evidence->is_sampled && interlude->to_ns - interlude->from_ns < SHORT_INTERLUDE_NS;
}

/* A thread that waits for its worker keeps its line, and the worker says what the time went to. */
static struct sb_look through_worker(struct sb_evidence *evidence, const struct sb_suspect *suspect,
                                     const struct sb_held_sample *sample)
{
    struct sb_look look = sample->look;
    if (!suspect->worker || (look.kind != SB_HOST_LOCK && look.kind != SB_HOST_UNKNOWN))
        return look;
    const struct sb_held_sample *at_work =
        nearest(evidence, suspect->worker, &suspect->interlude, sample->at_ns);
    if (!at_work) {
        look.kind = is_short(evidence, &suspect->interlude) ? SB_HOST_COMPUTE : look.kind;
        return look;
    }
    struct sb_origin origin = sb_name_origin(evidence->input, at_work->look.stack);
    uint32_t stack = origin.is_own ? at_work->look.stack : look.stack;
    look = at_work->look;
    look.stack = stack;
    return look;
}

static bool is_same(const struct sb_look *a, const struct sb_look *b)
{
    return a->stack == b->stack && a->kind == b->kind && a->holder_stack == b->holder_stack;
}

/* Each sample stands for the time that is nearer to it than to any other. Returns false if there is
 * none. */
static bool add_sampled(struct sb_evidence *evidence, const struct sb_suspect *suspect, uint32_t id,
                        struct piece piece)
{
    const struct sb_sampled_thread *thread = sb_sampled_thread(&evidence->samples, id);
    const struct sb_held_sample *samples = thread->samples.items;
    size_t end = sb_first_sample_from(thread, piece.to_ns);
    size_t first = sb_first_sample_from(thread, piece.from_ns);
    while (piece.is_idle && first < end && samples[first].is_wait)
        first++;
    struct piece run = piece;
    struct sb_look held = {0};
    double descheduled_ns = 0;
    uint64_t from_ns = piece.from_ns;
    for (size_t i = first; i < end; i++) {
        struct sb_look look = id == suspect->thread ? through_worker(evidence, suspect, &samples[i])
                                                    : samples[i].look;
        if (id != suspect->thread && suspect->handover_stack &&
            !sb_name_origin(evidence->input, look.stack).is_own)
            look.stack = suspect->handover_stack;
        if (i > first && !is_same(&look, &held)) {
            held.descheduled = (float)(descheduled_ns / (double)sb_max(from_ns - run.from_ns, 1));
            run.to_ns = from_ns;
            if (piece.is_idle || !samples[i - 1].is_wait)
                add(evidence, suspect, &held, run);
            run.from_ns = from_ns;
            descheduled_ns = 0;
        }
        held = look;
        uint64_t to_ns =
            i + 1 < end ? sb_middle(samples[i].at_ns, samples[i + 1].at_ns) : piece.to_ns;
        descheduled_ns += (double)(to_ns - from_ns) * look.descheduled;
        from_ns = to_ns;
    }
    if (first < end && (piece.is_idle || !samples[end - 1].is_wait)) {
        held.descheduled = (float)(descheduled_ns / (double)sb_max(from_ns - run.from_ns, 1));
        run.to_ns = piece.to_ns;
        add(evidence, suspect, &held, run);
    }
    return first < end;
}

static struct sb_look guess(struct sb_evidence *evidence, const struct sb_suspect *suspect,
                            struct piece piece)
{
    const struct sb_interlude *interlude = &suspect->interlude;
    struct sb_look look = {.kind = SB_HOST_UNKNOWN};
    if (!evidence->is_sampled)
        return look;
    const struct sb_held_sample *sample =
        nearest(evidence, suspect->thread, interlude, sb_middle(piece.from_ns, piece.to_ns));
    if (sample && (suspect->worker || !sample->gpu_busy))
        return through_worker(evidence, suspect, sample);
    if (!suspect->worker && sb_recall_habit(&evidence->habits, evidence->input,
                                            sb_sampled_thread(&evidence->samples, suspect->thread),
                                            interlude, piece.to_ns - piece.from_ns, &look))
        return look;
    if (sample)
        return sample->look;
    if (piece.to_ns - piece.from_ns >= SHORT_INTERLUDE_NS)
        return look;
    /* Compiled code gets through many lines in that time, so there the place stays open. */
    uint32_t next = suspect->handover_stack ? suspect->handover_stack : interlude->stack_after;
    if (is_short(evidence, interlude) || suspect->worker)
        look.kind = SB_HOST_COMPUTE;
    if (look.kind == SB_HOST_COMPUTE &&
        (suspect->worker || sb_name_origin(evidence->input, next).site->python))
        look.stack = next;
    return look;
}

void sb_explain_idle(struct sb_evidence *evidence, const struct sb_suspect *suspect,
                     uint64_t from_ns, uint64_t to_ns)
{
    struct piece piece = {from_ns, to_ns, .is_idle = true};
    if (from_ns >= to_ns || add_sampled(evidence, suspect, suspect->thread, piece) ||
        (suspect->worker && add_sampled(evidence, suspect, suspect->worker, piece)))
        return;
    struct sb_look look = guess(evidence, suspect, piece);
    piece.is_inferred = true;
    add(evidence, suspect, &look, piece);
}

void sb_explain_hidden(struct sb_evidence *evidence, const struct sb_suspect *suspect,
                       uint64_t from_ns, uint64_t to_ns)
{
    if (from_ns < to_ns && evidence->samples.count)
        add_sampled(evidence, suspect, suspect->thread,
                    (struct piece){from_ns, to_ns, false, false});
}

void sb_explain_call(struct sb_evidence *evidence, const struct sb_suspect *suspect,
                     uint64_t from_ns, uint64_t to_ns)
{
    uint32_t stack = suspect->interlude.stack_after;
    if (suspect->handover_stack && !sb_name_origin(evidence->input, stack).is_own)
        stack = suspect->handover_stack;
    if (from_ns < to_ns)
        add(evidence, suspect, &(struct sb_look){.stack = stack, .kind = SB_HOST_DRIVER},
            (struct piece){from_ns, to_ns, true, false});
}
