/* gc-pause: Python's garbage collector stops the thread that feeds the GPU. */
#include "analysis/findings/idle_cost.h"

#define LEAST_PAUSES 2
#define LEAST_PERCENT 2

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    /* Set-up makes the very objects that a freeze would hide, so it gains nothing from one. */
    if (!call->selected || !env->replay->launches)
        return;
    for (size_t i = 0; i < call->stretch_count; i++) {
        const struct sb_host_stretch *stretch = &call->stretches[i];
        if (stretch->kind != SB_HOST_GC || stretch->activity == SB_HOST_ACTIVITY_IMPORT ||
            stretch->activity == SB_HOST_ACTIVITY_COMPILING)
            continue;
        sb_idle_cost_see(env, data, call, stretch, stretch->site);
        sb_idle_cost_spare(env, data, call, stretch);
    }
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct sb_result *result = env->input->result;
    const struct sb_idle_cost *cost = data;
    if (cost->turns < LEAST_PAUSES)
        return;
    struct sb_finding *finding =
        sb_add_idle_finding(env, cost, sb_idle_cost_saving(env, cost), LEAST_PERCENT);
    if (!finding)
        return;
    finding->evidence =
        SB_SAY(result, "Garbage collection kept the GPU waiting for %s, in %s pauses, as %s.",
               sb_duration(cost->idle_ns).text, sb_number(cost->turns).text,
               sb_say_at(result, cost->line.site));
    finding->fix = sb_intern(&result->strings,
                             "Call gc.freeze() once set-up is done, so that collections skip what "
                             "lives on. If memory allows, also collect less often, with "
                             "gc.set_threshold() or fewer calls of gc.collect().");
    sb_add_figure(finding, "pauses", cost->turns);
}

const struct sb_rule sb_rule_gc_pause = {
    .state_bytes = sizeof(struct sb_idle_cost),
    .take_call = take_call,
    .end_process = end_process,
};
