#include "analysis/findings/registry.h"

#include "analysis/findings/finding.h"
#include "analysis/findings/replay/host_gain.h"
#include "analysis/findings/replay/replay.h"

#include <stdlib.h>

/* Each row X(name) stands for `const struct sb_rule sb_rule_name`, defined in name.c.
 * hidden_wait comes last, as its words depend on what the others found. */
#define RULES(X)                                                                                   \
    X(alloc_in_loop)                                                                               \
    X(autotune_in_loop)                                                                            \
    X(avoidable_sync)                                                                              \
    X(copy_runs)                                                                                   \
    X(held_by_thread)                                                                              \
    X(jit)                                                                                         \
    X(kernel_code)                                                                                 \
    X(kernel_use)                                                                                  \
    X(launch_bound)                                                                                \
    X(lazy_loading)                                                                                \
    X(legacy_stream)                                                                               \
    X(pageable_copy)                                                                               \
    X(query_in_loop)                                                                               \
    X(round_trip)                                                                                  \
    X(shared_gpu)                                                                                  \
    X(slow_setup)                                                                                  \
    X(hidden_wait)

#define DECLARE(name) extern const struct sb_rule sb_rule_##name;
#define ADDRESS(name) &sb_rule_##name,
RULES(DECLARE)
static const struct sb_rule *const rules[] = {RULES(ADDRESS) NULL};

#define CALL_EACH(hook, pass, ...)                                                                 \
    for (size_t i = 0; rules[i]; i++)                                                              \
        if (rules[i]->hook)                                                                        \
    rules[i]->hook((pass)->rule_states[i], __VA_ARGS__)

void sb_rules_begin_process(struct sb_pass *pass)
{
    pass->rule_states = (void **)sb_allocate(SB_LENGTH(rules) * sizeof *pass->rule_states);
    for (size_t i = 0; rules[i]; i++)
        if (rules[i]->state_bytes)
            pass->rule_states[i] = sb_allocate(rules[i]->state_bytes);
    pass->host_gains = sb_allocate(sizeof *pass->host_gains);
    pass->replay = sb_allocate(sizeof *pass->replay);
    sb_replay_begin(pass->replay, pass);
}

void sb_rules_take_record(struct sb_pass *pass, const union sb_record *record)
{
    sb_replay_record(pass->replay, pass, record);
}

void sb_rules_take_call(struct sb_pass *pass, const struct sb_call *call,
                        const struct sb_origin *origin, const struct sb_blamed *blamed,
                        size_t first_part)
{
    size_t part_count = blamed->parts.count - first_part;
    bool passes_filters =
        sb_pass_selects(pass, call->entry.range, call->entry.entry_ns, call->exit.return_ns);
    struct sb_rule_call taken = {
        .call = call,
        .origin = origin,
        .blamed = blamed,
        .name = blamed->call,
        .range = blamed->range,
        .selected = passes_filters && !origin->tuner,
        .is_tuning = passes_filters && origin->tuner,
        .continues = blamed->entry_ns != call->entry.entry_ns,
        .parts = part_count ? &blamed->parts.items[first_part] : NULL,
        .part_count = part_count,
    };
    for (size_t i = 0; i < part_count; i++)
        if (sb_cause_is_awaited(taken.parts[i].key.kind))
            taken.awaited_ns += taken.parts[i].ns;
    CALL_EACH(take_call, pass, pass, &taken);
    if (!sb_replay_call(pass->replay, pass, call))
        return;
    CALL_EACH(take_replayed_wait, pass, pass, &taken);
}

void sb_rules_take_op(struct sb_pass *pass, const struct sb_op *op)
{
    CALL_EACH(take_op, pass, pass, op);
}

void sb_rules_end_process(struct sb_pass *pass)
{
    size_t first_finding = pass->names.result->findings.count;
    CALL_EACH(end_process, pass, pass);
    sb_drop_superseded_findings(pass->names.result, first_finding);
    for (size_t i = 0; rules[i]; i++)
        free(pass->rule_states[i]);
    free((void *)pass->rule_states);
    pass->rule_states = NULL;
    sb_replay_free(pass->replay);
    free(pass->replay);
    free(pass->host_gains);
}

void sb_rules_finish(struct sb_result *result, const struct sb_analysis_options *options)
{
    for (size_t i = 0; rules[i]; i++)
        if (rules[i]->finish)
            rules[i]->finish(result, options);
    sb_rank_findings(result);
}
