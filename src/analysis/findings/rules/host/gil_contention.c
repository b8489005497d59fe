/* gil-contention: another Python thread keeps the GIL from the one that feeds the GPU. */
#include "analysis/findings/idle_cost.h"
#include "symbols/names/python_paths.h"

#include <stdlib.h>

#define LEAST_TURNS 4
#define LEAST_PERCENT 5

struct state {
    struct sb_index index;
    SB_LIST(struct sb_idle_cost) holders; /* by function, since the fix moves all of its lines */
};

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    for (size_t i = 0; call->selected && i < call->stretch_count; i++) {
        const struct sb_host_stretch *stretch = &call->stretches[i];
        const struct sb_site *holder = stretch->holder;
        if (stretch->kind != SB_HOST_GIL || !holder || !holder->file)
            continue;
        struct sb_idle_cost *cost =
            SB_ITEM_FOR(&state->index, SB_KEY(SB_WORD(holder->file), SB_WORD(holder->function)),
                        state->holders);
        sb_idle_cost_see(env, cost, call, stretch, holder);
        sb_idle_cost_spare(env, cost, call, stretch);
    }
}

static void judge(struct sb_rule_env *env, const struct sb_idle_cost *cost)
{
    struct sb_result *result = env->input->result;
    /* A library's own thread is not the user's to move. */
    if (cost->turns < LEAST_TURNS || sb_is_python_library(cost->line.site->file))
        return;
    struct sb_finding *finding =
        sb_add_idle_finding(env, cost, sb_idle_cost_saving(env, cost), LEAST_PERCENT);
    if (!finding)
        return;
    finding->via = NULL;
    finding->evidence =
        SB_SAY(result, "A thread %s kept the GIL from the one that feeds the GPU, which waited %s.",
               sb_say_at(result, cost->line.site), sb_duration(cost->idle_ns).text);
    finding->fix = sb_intern(&result->strings,
                             "If its inputs and results can be passed as copies, run that work in "
                             "a process of its own (concurrent.futures.ProcessPoolExecutor). Or do "
                             "it in calls that release the GIL, as NumPy's on large arrays do.");
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (cost, state->holders)
        judge(env, cost);
    free(state->holders.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_gil_contention = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
