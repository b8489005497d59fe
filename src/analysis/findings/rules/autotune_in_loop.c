/* autotune-in-loop: a library times its candidate kernels again for each new shape. */
#include "analysis/findings/line.h"
#include "analysis/findings/rule_call.h"

#include <stdlib.h>

#define LEAST_TUNINGS 8
#define LEAST_COST_NS (10 * SB_MS)

/* Before its first call cuDNN builds its candidates, which takes some 30 ms. A much longer gap is
 * the program's own work, as is any gap before another tuner. */
#define LONGEST_PREPARATION_NS (200 * SB_MS)

/* One tuner's work, under the line that it costs most. */
struct tally {
    struct sb_line line;
    uint64_t longest_ns;
    uint64_t tunings;
    uint64_t ns;
    uint64_t first_ns;
    uint64_t launches_before_last;
};

/* A tuning lasts from the tuner's first call until the thread launches the winner. */
struct thread {
    enum sb_tuner tuner;
    struct sb_line line;
    uint64_t began_ns;
    uint64_t other_work_ns; /* its waits for work that would run anyway */
    uint64_t resumed_ns;
};

struct state {
    struct tally tallies[SB_TUNER_COUNT];
    SB_LIST(struct thread) threads;
    struct sb_index tuned_sites;
    uint64_t launches;   /* the program's own, from those sites */
    uint64_t awaited_ns; /* for those launches */
};

/* A compiler's tuning is part of compiling, and has no setting to spare it. */
static const struct {
    const char *name;
    const char *fix;
} tuners[SB_TUNER_COUNT] = {
    [SB_TUNER_CUDNN] = {"cuDNN", "cuDNN tunes for each new input shape while "
                                 "torch.backends.cudnn.benchmark is True. Set that to False, or "
                                 "keep to a few shapes."},
    [SB_TUNER_TRITON] = {"Triton", "triton.autotune tunes for each new value of its key. Put a "
                                   "rounded size in the key, not one that varies freely."},
    [SB_TUNER_TUNABLE_OP] = {"TunableOp", "TunableOp tunes for each new matrix shape. Set "
                                          "PYTORCH_TUNABLEOP_TUNING=0, or keep to a few shapes."},
};

static void end_tuning(struct state *state, struct thread *thread, uint64_t end_ns)
{
    struct tally *tally = &state->tallies[thread->tuner];
    uint64_t ns = sb_minus_or_zero(end_ns, thread->began_ns + thread->other_work_ns);
    tally->first_ns = tally->tunings++ ? tally->first_ns : ns;
    tally->ns += ns;
    tally->launches_before_last = state->launches;
    /* The first loads the library's kernels, wherever that happens to be. */
    if (tally->tunings <= 2 || ns > tally->longest_ns) {
        tally->longest_ns = ns;
        tally->line = thread->line;
    }
    thread->tuner = SB_TUNER_NONE;
}

static bool was_tuned(const struct state *state, const struct sb_site *site)
{
    size_t unused = 0;
    return sb_index_find(&state->tuned_sites, SB_KEY(SB_WORD(site)), &unused);
}

static void take_waits(struct state *state, struct sb_rule_env *env, struct thread *thread,
                       const struct sb_rule_call *call)
{
    for (const struct sb_part *part = call->parts; part < call->parts + call->part_count; part++) {
        if (!part->descriptor || sb_name_origin(env->input, part->descriptor->stack).tuner)
            continue;
        thread->other_work_ns += part->ns;
        state->awaited_ns += was_tuned(state, part->key.site) ? part->ns : 0;
    }
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    const struct sb_call_record *entry = &call->call->entry;
    struct thread *thread = SB_ITEM_AT(state->threads, entry->thread);
    bool launches = call->call->action == SB_ACTION_KERNEL && !call->is_tuning;
    if (thread->tuner && !call->is_tuning && (launches || call->origin->site != thread->line.site))
        end_tuning(state, thread, launches ? entry->entry_ns : thread->resumed_ns);
    if (call->is_tuning && !thread->tuner) {
        uint64_t gap_ns = sb_gap_ns(thread->resumed_ns, call);
        thread->tuner = call->origin->tuner;
        if (thread->tuner != SB_TUNER_CUDNN || gap_ns > LONGEST_PREPARATION_NS)
            gap_ns = 0;
        thread->began_ns = entry->entry_ns - gap_ns;
        thread->other_work_ns = 0;
        sb_line_see(&thread->line, call, 1);
        sb_index_of(&state->tuned_sites, SB_KEY(SB_WORD(call->origin->site)), 0);
    }
    take_waits(state, env, thread, call);
    state->launches += launches && call->selected && was_tuned(state, call->origin->site);
    thread->resumed_ns = sb_resumed_ns(call);
}

/* Tuning each layer once, in the first of many steps, is what it is for. */
static void judge(const struct state *state, struct sb_rule_env *env, enum sb_tuner tuner)
{
    struct sb_result *result = env->input->result;
    const struct tally *tally = &state->tallies[tuner];
    if (!tuners[tuner].name || tally->tunings < LEAST_TUNINGS || tally->ns < LEAST_COST_NS ||
        tally->launches_before_last * 2 <= state->launches)
        return;
    /* The first also starts the library, which the program may need in any case. */
    uint64_t later_ns = tally->ns - tally->first_ns;
    uint64_t ns = sb_min(later_ns + sb_min(tally->first_ns, later_ns / (tally->tunings - 1)),
                         env->input->process->covered_ns);
    struct sb_finding *finding = sb_add_finding_at(env, &tally->line, ns);
    finding->evidence =
        SB_SAY(result, "%s spent %s timing its candidate kernels, %s times over, under %s.",
               tuners[tuner].name, sb_duration(ns).text, sb_number(tally->tunings).text,
               sb_say_line(result, &tally->line));
    bool is_torch = sb_line_dialect(env, &tally->line) == SB_DIALECT_PYTORCH;
    finding->fix =
        sb_intern(&result->strings, tuner != SB_TUNER_CUDNN || is_torch
                                        ? tuners[tuner].fix
                                        : "Keep the algorithm that it found for each shape, or ask "
                                          "cuDNN's heuristics instead.");
    /* A kernel that was not tuned may take up to twice as long. */
    sb_set_saving(finding, ns, sb_minus_or_zero(ns, state->awaited_ns),
                  sb_min(tally->ns, env->input->process->covered_ns));
    finding->leads = sb_explains_most_stalls(env, ns);
    sb_add_figure(finding, "tunings", tally->tunings);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (thread, state->threads)
        if (thread->tuner)
            end_tuning(state, thread, thread->resumed_ns);
    for (enum sb_tuner tuner = 0; tuner < SB_TUNER_COUNT; tuner++)
        judge(state, env, tuner);
    free(state->threads.items);
    sb_index_clear(&state->tuned_sites);
}

const struct sb_rule sb_rule_autotune_in_loop = {
    .state_bytes = sizeof(struct state),
    .counts_warmup = true,
    .take_call = take_call,
    .end_process = end_process,
};
