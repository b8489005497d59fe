/* legacy-stream: work in the legacy stream waits for every blocking stream, and they for it. */
#include "analysis/findings/line.h"

#include <stdlib.h>

#define LEAST_HELD_NS SB_MS

/* One line's work in the legacy stream. */
struct tally {
    struct sb_line line;
    uint64_t waited_ns; /* for other streams */
    uint64_t held_ns;   /* of other streams, behind it */
    uint64_t times;
    bool copies;
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
};

/* Making the other streams non-blocking instead would also undo their order with all else that the
 * program puts in the legacy stream. */
static const char *const fixes[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "give this work a stream of its own, from cudaStreamCreate",
    [SB_DIALECT_DRIVER] = "give this work a stream of its own, from cuStreamCreate",
    [SB_DIALECT_CUPY] = "run this work under a cupy.cuda.Stream() of its own",
    [SB_DIALECT_PYTHON] = "give this work a stream of its own",
};

static void add(struct state *state, struct sb_rule_env *env, const struct sb_op *legacy,
                uint64_t waited_ns, uint64_t held_ns)
{
    const struct sb_op_descriptor *descriptor = legacy->descriptor;
    if (sb_name_origin(env->input, descriptor->stack).tuner)
        return;
    const char *call = sb_name_call(env->input, legacy->place.api, legacy->place.stack);
    struct tally *tally = SB_ITEM_FOR(
        &state->index, SB_KEY(SB_WORD(descriptor->key.site), SB_WORD(call)), state->tallies);
    if (!tally->times++)
        tally->line = sb_line_at(env, legacy->place);
    tally->copies |= sb_action_moves_bytes(legacy->action);
    sb_line_see_range(&tally->line, descriptor->key.range, waited_ns + held_ns);
    tally->waited_ns += waited_ns;
    tally->held_ns += held_ns;
}

static void take_op(void *data, struct sb_rule_env *env, const struct sb_op *op)
{
    if (!op->descriptor || !op->selected)
        return;
    uint64_t ready_ns = op->from_ns; /* but for the legacy stream's joins */
    const struct sb_op *holder = NULL;
    for (size_t i = 0; i < sb_op_edge_count(op); i++) {
        struct sb_edge edge = sb_op_edge(op, i);
        if (!edge.op->resolved)
            continue;
        if (edge.link != SB_LINK_LEGACY)
            ready_ns = sb_max(ready_ns, edge.op->end_ns);
        else if (!holder || edge.op->end_ns > holder->end_ns)
            holder = edge.op;
    }
    /* An end that polls placed only roughly must not make up a delay. */
    if (!holder || holder->earliest_ns <= op->from_ns || holder->end_ns <= ready_ns)
        return;
    if (env->input->definitions->streams.items[op->stream].kind == SB_STREAM_LEGACY)
        add(data, env, op, holder->end_ns - ready_ns, 0);
    else if (holder->descriptor)
        add(data, env, holder, 0, holder->end_ns - ready_ns);
}

static void judge(struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    uint64_t ns = sb_min(sb_max(tally->waited_ns, tally->held_ns), env->input->process->covered_ns);
    if (ns < LEAST_HELD_NS)
        return;
    struct sb_finding *finding = sb_add_finding_at(env, &tally->line, ns);
    /* Waiting one way only may be just the order that the program relies on. */
    finding->hint = sb_min(tally->waited_ns, tally->held_ns) < LEAST_HELD_NS;
    finding->evidence = SB_SAY(
        result, "%s uses the legacy stream, so %s for %s.", sb_say_line(result, &tally->line),
        tally->held_ns > tally->waited_ns ? "other streams' work queued behind it"
                                          : "its work queued behind other streams'",
        sb_duration(ns).text);
    finding->fix = SB_SAY(result, "If their work is independent, %s.%s",
                          sb_in_dialect(env, &tally->line, fixes),
                          tally->copies ? " That takes the async form of the call; wait for the "
                                          "stream where the host needs it to have ended."
                                        : "");
    sb_add_figure(finding, "waited_ns", tally->waited_ns);
    sb_add_figure(finding, "held_ns", tally->held_ns);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (tally, state->tallies)
        judge(env, tally);
    free(state->tallies.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_legacy_stream = {
    .state_bytes = sizeof(struct state),
    .take_op = take_op,
    .end_process = end_process,
};
