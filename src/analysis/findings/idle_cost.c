#include "analysis/findings/idle_cost.h"

/* Less than this rests on a handful of samples. */
#define LEAST_SAVING_NS (20 * SB_MS)

/* Of the time from the GPU's first operation to its last. */
#define LEAST_SAVING_ONE_IN 100

bool sb_begins_turn(const struct sb_rule_env *env, const struct sb_idle_cost *cost)
{
    return !cost->turns || env->replay->launches != cost->launches;
}

static void vote_for_line(struct sb_idle_cost *cost, const struct sb_host_stretch *stretch,
                          const struct sb_site *site)
{
    uint64_t ns = stretch->to_ns - stretch->from_ns;
    const char *via = site == stretch->site ? stretch->via : NULL;
    if (site == cost->line.site) {
        cost->line_lead_ns += ns;
    } else if (ns >= cost->line_lead_ns) {
        cost->line_lead_ns = ns - cost->line_lead_ns;
        cost->line.site = site;
        cost->line.via = via;
        cost->line.stack = stretch->stack;
    } else {
        cost->line_lead_ns -= ns;
    }
}

void sb_idle_cost_see(struct sb_rule_env *env, struct sb_idle_cost *cost,
                      const struct sb_rule_call *call, const struct sb_host_stretch *stretch,
                      const struct sb_site *site)
{
    if (!cost->turns)
        cost->from_ns = stretch->from_ns;
    cost->turns += sb_begins_turn(env, cost);
    cost->launches = env->replay->launches;
    cost->to_ns = sb_max(cost->to_ns, stretch->to_ns);
    cost->idle_ns += stretch->idle_ns;
    vote_for_line(cost, stretch, site);
    sb_line_see_range(&cost->line, call->range, stretch->idle_ns);
}

void sb_idle_cost_spare(struct sb_rule_env *env, struct sb_idle_cost *cost,
                        const struct sb_rule_call *call, const struct sb_host_stretch *stretch)
{
    cost->gain_idle_ns += stretch->idle_ns;
    sb_hasten_call(env, &cost->gain, call, stretch->to_ns - stretch->from_ns);
}

struct sb_saving sb_idle_cost_saving(struct sb_rule_env *env, const struct sb_idle_cost *cost)
{
    struct sb_saving saving = {cost->gain_idle_ns, cost->gain_idle_ns, cost->gain_idle_ns};
    sb_replayed_saving(env, &cost->gain, cost->gain.ns, &saving);
    return saving;
}

struct sb_finding *sb_add_idle_finding(struct sb_rule_env *env, const struct sb_idle_cost *cost,
                                       struct sb_saving saving, unsigned least_percent)
{
    uint64_t least_ns =
        sb_max(LEAST_SAVING_NS, sb_minus_or_zero(cost->to_ns, cost->from_ns) / 100 * least_percent);
    SB_EACH (device, env->input->process->devices)
        least_ns = sb_max(least_ns, device->span_ns / LEAST_SAVING_ONE_IN);
    if (saving.ns < least_ns || cost->idle_ns < least_ns / 2)
        return NULL;
    struct sb_finding *finding = sb_add_finding_at(env, &cost->line, cost->idle_ns);
    sb_set_saving(finding, saving.ns, saving.low_ns, saving.high_ns);
    sb_add_figure(finding, "gpu_idle_ns", cost->idle_ns);
    return finding;
}
