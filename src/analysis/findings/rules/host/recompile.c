/* recompile: a line that has been compiled and has run is compiled again, and again. */
#include "analysis/findings/idle_cost.h"

#include <stdlib.h>

/* torch.compile settles on dynamic shapes by compiling once more. */
#define LEAST_RECOMPILES 2
#define LEAST_PERCENT 2

/* One first step may compile many times under one line, for graph breaks or for several kernels. So
 * a round of compiling ends only where the program goes on to another line's call or to an upload,
 * and the program is known to loop only once such a call has come twice. */
struct tally {
    const struct sb_site *site;
    struct sb_idle_cost later; /* all rounds but the first */
    uint64_t rounds;
    uint64_t selected_recompiles;
    uint64_t counted_round;
    uint64_t round_from_ns;
    bool has_gone_on;
    bool has_looped;
    bool is_in_loop; /* it compiled after it had looped */
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
    SB_LIST(uint64_t) first_seen_ns; /* by stack */
};

static void take_stretch(struct state *state, struct sb_rule_env *env,
                         const struct sb_rule_call *call, const struct sb_host_stretch *stretch)
{
    const struct sb_site *site = sb_activity_site(stretch);
    struct tally *tally = SB_ITEM_FOR(&state->index, SB_KEY(SB_WORD(site)), state->tallies);
    tally->site = site;
    if (!tally->rounds || tally->has_gone_on) {
        tally->rounds++;
        tally->round_from_ns = stretch->from_ns;
        tally->is_in_loop |= tally->has_looped;
        tally->has_gone_on = false;
    }
    /* Rounds outside the report's filters still show that a later one is not the first. */
    if (tally->rounds == 1 || !(call->selected || call->is_tuning))
        return;
    tally->selected_recompiles += tally->counted_round != tally->rounds;
    tally->counted_round = tally->rounds;
    sb_idle_cost_see(env, &tally->later, call, stretch, site);
    sb_idle_cost_spare(env, &tally->later, call, stretch);
}

/* JAX uploads the constants of each new operation too. */
static bool uploads_input(const struct sb_rule_call *call)
{
    const struct sb_copy_detail *copy = &call->call->entry.detail.copy;
    return call->call->action == SB_ACTION_COPY && !call->origin->is_in_jax &&
           (copy->source_kind == SB_MEMORY_PAGEABLE || copy->source_kind == SB_MEMORY_PINNED);
}

static void note_progress(struct state *state, const struct sb_rule_call *call)
{
    uint64_t *first_ns = SB_ITEM_AT(state->first_seen_ns, call->call->entry.stack);
    if (!*first_ns)
        *first_ns = call->call->entry.entry_ns;
    SB_EACH (tally, state->tallies) {
        if (call->origin->site == tally->site && !uploads_input(call))
            continue;
        tally->has_gone_on = true;
        tally->has_looped |= *first_ns < tally->round_from_ns;
    }
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    for (size_t i = 0; i < call->stretch_count; i++) {
        const struct sb_host_stretch *stretch = &call->stretches[i];
        /* A model's initialisation loops over layers, each of which has a shape of its own. */
        if (stretch->activity == SB_HOST_ACTIVITY_COMPILING &&
            !sb_stack_passes(env, stretch->stack, "/flax/", "init init_with_output"))
            take_stretch(data, env, call, stretch);
    }
    if (!call->origin->tuner && call->origin->is_own &&
        call->origin->activity != SB_HOST_ACTIVITY_COMPILING &&
        (call->call->op || call->call->action == SB_ACTION_SYNCHRONIZE))
        note_progress(data, call);
}

static const char *fix_for(const struct sb_rule_env *env, uint32_t stack)
{
    if (sb_stack_passes(env, stack, "/torch/_dynamo/", NULL) ||
        sb_stack_passes(env, stack, "/torch/_inductor/", NULL))
        return "TORCH_LOGS=recompiles says what changes. If it is a shape, compile with "
               "dynamic=True, or pad to a few sizes and mask the padding; if a Python number, pass "
               "it as a tensor.";
    if (sb_stack_passes(env, stack, "/jax/", NULL))
        return "JAX_EXPLAIN_CACHE_MISSES=1 says what changes. Call jax.jit once, outside the loop; "
               "pad inputs to a few shapes and mask the padding; and do not make changing "
               "arguments static.";
    if (sb_stack_passes(env, stack, "/triton/", NULL))
        return "Triton compiles for each new value of a tl.constexpr. Pass values that change as "
               "plain arguments, or round them up to a few sizes and mask the rest.";
    return "If only constants differ, pass them as the kernel's arguments, compile once and keep "
           "the result.";
}

static void judge(struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    const struct sb_idle_cost *cost = &tally->later;
    if (!tally->is_in_loop || tally->selected_recompiles < LEAST_RECOMPILES)
        return;
    struct sb_finding *finding =
        sb_add_idle_finding(env, cost, sb_idle_cost_saving(env, cost), LEAST_PERCENT);
    if (!finding)
        return;
    finding->evidence =
        SB_SAY(result, "The code %s was compiled again %s times, and the GPU waited %s for that.",
               sb_say_at(result, tally->site), sb_number(tally->selected_recompiles).text,
               sb_duration(cost->idle_ns).text);
    finding->fix = sb_intern(&result->strings, fix_for(env, cost->line.stack));
    sb_add_figure(finding, "recompiles", tally->selected_recompiles);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (tally, state->tallies)
        judge(env, tally);
    free(state->tallies.items);
    free(state->first_seen_ns.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_recompile = {
    .state_bytes = sizeof(struct state),
    .counts_warmup = true,
    .take_call = take_call,
    .end_process = end_process,
};
