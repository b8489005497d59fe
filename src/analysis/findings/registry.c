#include "analysis/findings/registry.h"

#include "analysis/findings/copy_runs.h"
#include "analysis/findings/host_gain.h"
#include "analysis/steps/savings.h"

#include <stdlib.h>

#define KERNELS_NOMINATED 4

#define RULE(stem, name) extern const struct sb_rule sb_rule_##stem;
#include "analysis/findings/rules.def"
#undef RULE

static const struct {
    const char *name;
    const struct sb_rule *hooks;
} registry[] = {
#define RULE(stem, name) {name, &sb_rule_##stem},
#include "analysis/findings/rules.def"
#undef RULE
};

struct sb_rules {
    struct sb_rule_env env;
    void *states[SB_LENGTH(registry)];
    struct sb_replay replay;
    struct sb_host_gains host_gains;
    struct sb_host_gains idle_gains;
    struct sb_copy_run_finder *copy_runs;
    struct sb_kernel_uses kernel_uses;
    struct sb_nominees *nominees;
};

static struct sb_rule_env *env_for(struct sb_rules *rules, size_t rule)
{
    rules->env.rule = registry[rule].name;
    return &rules->env;
}

/* Calls a hook of each rule that has it. The arguments may use `i`, the rule's place. */
#define CALL_EACH(hook, ...)                                                                       \
    for (size_t i = 0; i < SB_LENGTH(registry); i++)                                               \
        if (registry[i].hooks->hook)                                                               \
    registry[i].hooks->hook(__VA_ARGS__)

struct sb_rules *sb_rules_begin_process(struct sb_tracker *tracker, const struct sb_fault *fault,
                                        struct sb_nominees *nominees)
{
    struct sb_rules *rules = sb_allocate(sizeof *rules);
    rules->env = (struct sb_rule_env){
        .input = tracker->input,
        .tracker = tracker,
        .fault = fault,
        .replay = &rules->replay,
        .host_gains = &rules->host_gains,
        .idle_gains = &rules->idle_gains,
    };
    for (size_t i = 0; i < SB_LENGTH(registry); i++)
        if (registry[i].hooks->state_bytes)
            rules->states[i] = sb_allocate(registry[i].hooks->state_bytes);
    sb_replay_begin(&rules->replay, tracker);
    rules->copy_runs = sb_copy_runs_begin();
    rules->nominees = nominees;
    return rules;
}

void sb_rules_take_record(struct sb_rules *rules, const union sb_record *record)
{
    sb_replay_record(&rules->replay, rules->env.tracker, record);
}

void sb_rules_take_call(struct sb_rules *rules, const struct sb_call *call,
                        const struct sb_origin *origin, const struct sb_blamed *blamed,
                        size_t first_part, const struct sb_host_time *host, bool is_warmup)
{
    static const struct sb_part no_parts[1]; /* C has no arithmetic on NULL, not even with 0 */
    size_t part_count = blamed->parts.count - first_part;
    bool passes_filters = sb_filters_select(rules->env.input, call->entry.range,
                                            call->entry.entry_ns, call->exit.return_ns);
    struct sb_rule_call taken = {
        .call = call,
        .origin = origin,
        .blamed = blamed,
        .name = blamed->call,
        .range = blamed->range,
        .selected = passes_filters && !origin->tuner,
        .is_tuning = passes_filters && origin->tuner,
        .continues = blamed->entry_ns != call->entry.entry_ns,
        .parts = part_count ? &blamed->parts.items[first_part] : no_parts,
        .part_count = part_count,
        .stretches = host->stretches,
        .stretch_count = host->stretch_count,
        .idle_before_ns = host->idle_before_ns,
        .idle_inside_ns = host->idle_inside_ns,
    };
    for (size_t i = 0; i < part_count; i++)
        if (sb_cause_is_awaited(taken.parts[i].key.kind))
            taken.awaited_ns += taken.parts[i].ns;
    struct sb_rule_call steady = taken;
    steady.selected &= !is_warmup;
    steady.is_tuning &= !is_warmup;
    sb_copy_runs_take_call(rules->copy_runs, &rules->env, &steady);
    sb_kernel_uses_take_call(&rules->kernel_uses, &rules->env, &taken);
    CALL_EACH(take_call, rules->states[i], env_for(rules, i),
              registry[i].hooks->counts_warmup ? &taken : &steady);
    if (!sb_replay_call(&rules->replay, rules->env.tracker, call))
        return;
    CALL_EACH(take_replayed_wait, rules->states[i], env_for(rules, i),
              registry[i].hooks->counts_warmup ? &taken : &steady);
}

void sb_rules_take_op(struct sb_rules *rules, const struct sb_op *op)
{
    sb_copy_runs_take_op(rules->copy_runs, op);
    CALL_EACH(take_op, rules->states[i], env_for(rules, i), op);
}

static void offer_copy_runs(void *data, const struct sb_copy_runs *runs)
{
    CALL_EACH(take_copy_runs, env_for(data, i), runs);
}

static void offer_kernel_uses(struct sb_rules *rules)
{
    sb_kernel_uses_rank(&rules->kernel_uses, &rules->env);
    SB_EACH (use, rules->kernel_uses.list) {
        if (use->is_exempt)
            continue;
        CALL_EACH(take_kernel_use, env_for(rules, i), use);
        if (use - rules->kernel_uses.list.items < KERNELS_NOMINATED)
            sb_nominate_kernel(rules->nominees, &rules->env, use);
    }
}

void sb_rules_end_process(struct sb_rules *rules)
{
    struct sb_result *result = rules->env.input->result;
    size_t first_finding = result->findings.count;
    sb_copy_runs_end(rules->copy_runs, &rules->env, offer_copy_runs, rules);
    offer_kernel_uses(rules);
    CALL_EACH(end_process, rules->states[i], env_for(rules, i));
    CALL_EACH(end_process_last, rules->states[i], env_for(rules, i));
    sb_drop_superseded_findings(result, first_finding);
    for (size_t i = 0; i < SB_LENGTH(registry); i++)
        free(rules->states[i]);
    sb_kernel_uses_free(&rules->kernel_uses);
    sb_replay_free(&rules->replay);
    free(rules);
}

static void offer_kernel_code(void *data, const struct sb_kernel_code *code)
{
    CALL_EACH(take_kernel_code, registry[i].name, data, code);
}

void sb_rules_finish(struct sb_result *result, const struct sb_analysis_options *options,
                     struct sb_nominees *nominees)
{
    sb_read_nominees(nominees, offer_kernel_code, result);
    CALL_EACH(finish, registry[i].name, result, options);
    sb_rank_findings(result);
    sb_set_savings_per_step(result);
}
