/* hidden-wait: a copy or a free that looks slow, and is only waiting. */
#include "analysis/findings/line.h"
#include "analysis/findings/ncu_command.h"
#include "analysis/findings/rule_call.h"
#include "result/phrases.h"

#include <stdlib.h>

#define LEAST_WAIT_NS SB_MS

struct tally {
    struct sb_line line;
    uint64_t total_ns; /* without start-up */
    uint64_t wait_ns;
    uint64_t queued_ns; /* the part of that in which the awaited work had not begun */
    const struct sb_op_descriptor *culprit;
    uint64_t culprit_ns;
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
    struct sb_index share_index;
    SB_LIST(uint64_t) shares_ns;
    SB_LIST(size_t) last_copies; /* by thread: one more than the tally, if its last call was one */
};

static const char *const synchronizations[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "cudaDeviceSynchronize()",
    [SB_DIALECT_DRIVER] = "cuCtxSynchronize()",
    [SB_DIALECT_PYTORCH] = "torch.cuda.synchronize()",
    [SB_DIALECT_CUPY] = "cupy.cuda.Device().synchronize()",
    [SB_DIALECT_PYTHON] = "the package's synchronize()",
};

/* A library's blocking copy is an async one and a synchronization, either of which may wait. */
static struct tally *tally_for(struct state *state, const struct sb_rule_call *call)
{
    enum sb_action action = call->call->action;
    size_t *last = SB_ITEM_AT(state->last_copies, call->call->entry.thread);
    struct tally *copy = *last ? &state->tallies.items[*last - 1] : NULL;
    *last = 0;
    if (!sb_call_counts(call) || call->call->wait == SB_WAIT_QUEUE)
        return NULL;
    if (action == SB_ACTION_SYNCHRONIZE && copy && copy->line.site == call->origin->site &&
        call->origin->via && copy->line.via == call->origin->via)
        return copy;
    if (action != SB_ACTION_COPY && action != SB_ACTION_MEMSET && action != SB_ACTION_FREE)
        return NULL;
    struct tally *tally = SB_ITEM_FOR(&state->index, SB_LINE_KEY(call), state->tallies);
    sb_line_see(&tally->line, call, sb_call_ns(call->call));
    if (action == SB_ACTION_COPY)
        *last = (size_t)(tally - state->tallies.items) + 1;
    return tally;
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    (void)env;
    struct state *state = data;
    struct tally *tally = tally_for(state, call);
    for (size_t i = 0; tally && i < call->part_count; i++) {
        const struct sb_part *part = &call->parts[i];
        enum sb_cause_kind kind = part->key.kind;
        tally->total_ns += kind == SB_CAUSE_STARTUP ? 0 : part->ns;
        if (!part->descriptor ||
            (kind != SB_CAUSE_KERNEL && kind != SB_CAUSE_GRAPH && kind != SB_CAUSE_CALLBACK))
            continue;
        /* thrust::sort is not a copy that waits, though it ends with one. */
        if (call->origin->via && part->descriptor->via == call->origin->via &&
            part->key.site == call->origin->site)
            continue;
        uint64_t *share_ns = SB_ITEM_FOR(&state->share_index,
                                         SB_KEY((uint64_t)(tally - state->tallies.items),
                                                SB_WORD(part->key.name), SB_WORD(part->key.site)),
                                         state->shares_ns);
        tally->wait_ns += part->ns;
        tally->queued_ns += part->queued_ns;
        *share_ns += part->ns;
        if (*share_ns > tally->culprit_ns) {
            tally->culprit = part->descriptor;
            tally->culprit_ns = *share_ns;
        }
    }
}

static const char *culprit_phrase(struct sb_result *result, const struct sb_cause_key *key)
{
    if (key->kind == SB_CAUSE_KERNEL)
        return SB_SAY(result, "kernel %s", sb_kernel_phrase(&result->strings, key->name));
    return SB_SAY(result, "the %s launched %s",
                  key->kind == SB_CAUSE_GRAPH ? "graph" : "host function",
                  sb_say_at(result, key->site));
}

/* Returns a sentence with a space after it, or nothing. */
static const char *remedy(struct sb_rule_env *env, const struct tally *tally,
                          struct sb_finding *finding)
{
    struct sb_result *result = env->input->result;
    const struct sb_cause_key *key = &tally->culprit->key;
    /* Tuning does not shorten the time that a kernel stands in line. */
    if (tally->queued_ns > tally->wait_ns / 2)
        return "";
    if (sb_group_kernels(key->name))
        return "Record with STALLBLAME_MARK_ALL=1 to tell which of those ran long. ";
    bool is_kernel = key->kind == SB_CAUSE_KERNEL && key->name && !tally->culprit->communication;
    if (is_kernel)
        finding->command = sb_ncu_command(result, env->input->definitions, key->name);
    if (sb_saving_at_same_call(result, finding))
        return "Beyond what the other fix at this line saves, the time is that work's. ";
    if (tally->culprit->communication)
        return "Look for the rank that joins that collective last, not at this call. ";
    if (key->kind == SB_CAUSE_GRAPH)
        return "Tune the graph's kernels, not this call; --cupti tells them apart. ";
    if (!is_kernel)
        return "Tune that, not this call. ";
    return tally->culprit_ns > tally->wait_ns / 2 ? "Tune the kernel, not this call. "
                                                  : "Tune the kernels, not this call. ";
}

static void judge(struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    if (tally->wait_ns < LEAST_WAIT_NS || tally->wait_ns <= tally->total_ns / 2)
        return;
    const struct sb_cause_key *key = &tally->culprit->key;
    struct sb_finding *finding = sb_add_finding_at(env, &tally->line, tally->wait_ns);
    finding->subject = key->kind == SB_CAUSE_KERNEL ? key->name : NULL;
    finding->evidence =
        SB_SAY(result, "%s is %s a wait for %s%s.", sb_say_line(result, &tally->line),
               sb_percent(tally->wait_ns, tally->total_ns).text, culprit_phrase(result, key),
               tally->culprit_ns < tally->wait_ns - tally->wait_ns / 10 ? " and other work" : "");
    finding->fix =
        SB_SAY(result, "%sTo time the call alone, put %s before it.", remedy(env, tally, finding),
               sb_in_dialect(env, &tally->line, synchronizations));
    if (finding->command)
        finding->fix = SB_SAY(result, "%s Profile it with: %s", finding->fix, finding->command);
    sb_add_figure(finding, "total_ns", tally->total_ns);
    sb_add_figure(finding, "wait_ns", tally->wait_ns);
    sb_add_figure(finding, "largest_cause_ns", tally->culprit_ns);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (tally, state->tallies)
        judge(env, tally);
    free(state->tallies.items);
    free(state->shares_ns.items);
    free(state->last_copies.items);
    sb_index_clear(&state->index);
    sb_index_clear(&state->share_index);
}

const struct sb_rule sb_rule_hidden_wait = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process_last = end_process,
};
