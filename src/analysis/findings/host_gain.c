#include "analysis/findings/host_gain.h"

#include "analysis/findings/line.h"
#include "analysis/findings/replay/replay.h"

/* A scenario slows the analysis, so a line must first show that it may matter. */
#define LEAST_REPLAYED_NS (100 * SB_US)
#define LEAST_REPLAYED_BETWEEN_CALLS_NS (2 * SB_MS)

#define LEAST_PART_TO_TELL 0.1

static struct sb_host_gains *gains_like(struct sb_rule_env *env, const struct sb_host_gain *gain)
{
    return gain->is_between_calls ? env->idle_gains : env->host_gains;
}

static struct sb_host_gain_scenario *scenario_of(struct sb_rule_env *env,
                                                 const struct sb_host_gain *gain)
{
    struct sb_host_gains *all = gains_like(env, gain);
    for (size_t i = 0; i < all->count; i++)
        if (all->scenarios[i].holder.ticket == gain->ticket)
            return &all->scenarios[i];
    return NULL;
}

/* Once the scenarios are all taken, a line must have twice the time of the least of theirs. */
static struct sb_host_gain_scenario *admit(struct sb_rule_env *env, struct sb_host_gain *gain)
{
    struct sb_host_gains *all = gains_like(env, gain);
    struct sb_host_gain_scenario *least = all->scenarios;
    if (all->count < SB_HOST_GAIN_SCENARIOS) {
        least = &all->scenarios[all->count++];
        least->scenario = sb_replay_add_scenario(env->replay);
    } else {
        for (size_t i = 1; i < all->count; i++)
            if (all->scenarios[i].holder.ns < least->holder.ns)
                least = &all->scenarios[i];
        if (gain->ns / 2 < least->holder.ns)
            return NULL;
        sb_replay_restart_scenario(env->replay, least->scenario);
    }
    gain->ticket = ++all->tickets;
    least->replayed_ns = 0;
    return least;
}

static const struct sb_host_gain_scenario *add_gain(struct sb_rule_env *env,
                                                    struct sb_host_gain *gain, uint64_t ns)
{
    gain->ns += ns;
    struct sb_host_gain_scenario *held = scenario_of(env, gain);
    if (!held &&
        gain->ns >= (gain->is_between_calls ? LEAST_REPLAYED_BETWEEN_CALLS_NS : LEAST_REPLAYED_NS))
        held = admit(env, gain);
    if (held) {
        held->holder = *gain;
        held->replayed_ns += ns;
    }
    return held;
}

void sb_shorten_call(struct sb_rule_env *env, struct sb_host_gain *gain, uint64_t ns)
{
    const struct sb_host_gain_scenario *held = add_gain(env, gain, ns);
    if (!held)
        return;
    env->replay->change.shortening |= 1U << held->scenario;
    env->replay->change.shortened_ns[held->scenario] = ns;
}

void sb_drop_call(struct sb_rule_env *env, struct sb_host_gain *gain, uint64_t cost_ns)
{
    const struct sb_host_gain_scenario *held = add_gain(env, gain, cost_ns);
    if (held)
        env->replay->change.dropping |= 1U << held->scenario;
}

void sb_hasten_call(struct sb_rule_env *env, struct sb_host_gain *gain,
                    const struct sb_rule_call *call, uint64_t ns)
{
    gain->is_between_calls = true;
    const struct sb_host_gain_scenario *held = add_gain(env, gain, ns);
    if (held)
        sb_replay_skip(env->replay, held->scenario, call->call->entry.thread, ns);
}

static uint64_t scaled(uint64_t ns, double scale, uint64_t most_ns)
{
    return (double)ns * scale < (double)most_ns ? (uint64_t)((double)ns * scale) : most_ns;
}

bool sb_replayed_saving(struct sb_rule_env *env, const struct sb_host_gain *gain, uint64_t cost_ns,
                        struct sb_saving *saving)
{
    const struct sb_host_gain_scenario *held = scenario_of(env, gain);
    if (!held || !held->replayed_ns)
        return false;
    struct sb_saving seen =
        sb_replay_narrow(env->replay, sb_replay_saving(env->replay, held->scenario));
    double scale = (double)cost_ns / (double)held->replayed_ns;
    uint64_t most_ns = env->input->process->covered_ns;
    *saving =
        (struct sb_saving){scaled(seen.ns, scale, most_ns), scaled(seen.low_ns, scale, most_ns),
                           scaled(seen.high_ns, scale, most_ns)};
    return true;
}

void sb_set_replayed_saving(struct sb_rule_env *env, const struct sb_host_gain *gain,
                            uint64_t cost_ns, struct sb_finding *finding)
{
    struct sb_saving saving = {cost_ns, 0, cost_ns};
    sb_replayed_saving(env, gain, cost_ns, &saving);
    sb_set_saving(finding, saving.ns, saving.low_ns, saving.high_ns);
}

static uint64_t left_of(uint64_t ns, uint64_t absorbed_ns, uint64_t replayed_ns)
{
    if (absorbed_ns >= replayed_ns)
        return 0;
    return sb_minus_or_zero(ns, (uint64_t)((double)ns * (double)absorbed_ns / (double)replayed_ns));
}

void sb_discount_saving(struct sb_rule_env *env, const struct sb_host_gain *gain,
                        struct sb_finding *finding)
{
    const struct sb_host_gain_scenario *held = scenario_of(env, gain);
    if (!held || !held->replayed_ns || !finding->has_saving)
        return;
    struct sb_saving absorbed =
        sb_replay_narrow(env->replay, sb_replay_added_waits(env->replay, held->scenario));
    uint64_t whole_ns = finding->saving_ns;
    sb_set_saving(finding, left_of(whole_ns, absorbed.ns, held->replayed_ns),
                  left_of(finding->saving_low_ns, absorbed.high_ns, held->replayed_ns),
                  left_of(finding->saving_high_ns, absorbed.low_ns, held->replayed_ns));
    uint64_t hidden_ns = whole_ns - finding->saving_ns;
    sb_add_figure(finding, "hidden_ns", hidden_ns);
    if ((double)hidden_ns > (double)whole_ns * LEAST_PART_TO_TELL)
        finding->evidence =
            SB_SAY(env->input->result,
                   "%s The GPU is busy meanwhile, so %s of the gain would go to a later wait.",
                   finding->evidence, finding->saving_ns ? sb_duration(hidden_ns).text : "all");
}
