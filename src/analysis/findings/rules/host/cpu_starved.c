/* cpu-starved: the thread that feeds the GPU is ready to run, and gets no core. */
#include "analysis/findings/idle_cost.h"

/* A machine that was busy for a moment is no reason to change anything. */
#define LEAST_TURNS 4
#define LEAST_PERCENT 10

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    for (size_t i = 0; call->selected && i < call->stretch_count; i++) {
        const struct sb_host_stretch *stretch = &call->stretches[i];
        if (stretch->kind != SB_HOST_DESCHEDULED)
            continue;
        sb_idle_cost_see(env, data, call, stretch, stretch->site);
        sb_idle_cost_spare(env, data, call, stretch);
    }
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct sb_result *result = env->input->result;
    const struct sb_idle_cost *cost = data;
    if (cost->turns < LEAST_TURNS)
        return;
    struct sb_finding *finding =
        sb_add_idle_finding(env, cost, sb_idle_cost_saving(env, cost), LEAST_PERCENT);
    if (!finding)
        return;
    finding->evidence = SB_SAY(
        result, "The GPU waited %s for a thread that was ready to run and had no core, as %s.",
        sb_duration(cost->idle_ns).text, sb_say_at(result, cost->line.site));
    finding->fix = SB_SAY(result,
                          "Give the job more cores (taskset, --cpus-per-task, or the container's "
                          "CPU limit), or run less beside that thread: fewer %s.",
                          cost->line.site->python ? "loader workers, or a lower OMP_NUM_THREADS"
                                                  : "threads or processes");
}

const struct sb_rule sb_rule_cpu_starved = {
    .state_bytes = sizeof(struct sb_idle_cost),
    .take_call = take_call,
    .end_process = end_process,
};
