/* lazy-loading: a kernel is loaded on first use, which makes launches wait for other streams. */
#include "analysis/findings/line.h"
#include "analysis/findings/rule_call.h"
#include "result/phrases.h"

#include <stdlib.h>

#define LEAST_DELAY_NS SB_MS

/* One kernel that was loaded late. Many launches may wait for one load, all at the same time. */
struct tally {
    struct sb_line line;
    const char *kernel;
    const struct sb_op_descriptor *delayed;
    const struct sb_op_descriptor *awaited;
    uint64_t delay_ns;
    bool is_unended;
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
};

static const char *const preloads[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "call cudaFuncGetAttributes on it before the other work starts",
    [SB_DIALECT_DRIVER] = "look it up, or call cuFuncLoad on it, before the other work starts",
    [SB_DIALECT_PYTHON] = "compile and load it before the other work starts",
};

/* A library's kernels are not the user's to load, and loading them all would cost far more. */
static void note_delay(struct state *state, struct sb_rule_env *env, struct sb_host_place place,
                       uint32_t name_string, struct tally delay)
{
    delay.line = sb_line_at(env, place);
    if (!delay.line.is_direct || !name_string || !delay.awaited)
        return;
    delay.kernel = sb_symbols_demangle(env->input->result->symbols,
                                       sb_string(env->input->definitions, name_string));
    struct tally *tally = SB_ITEM_FOR(
        &state->index, SB_KEY(SB_WORD(delay.line.site), SB_WORD(delay.kernel)), state->tallies);
    if (delay.delay_ns > tally->delay_ns)
        *tally = delay;
}

static uint64_t end_of(const struct sb_rule_env *env, const struct sb_op *op)
{
    return op->resolved ? op->end_ns : sb_min(op->latest_ns, env->input->now_ns);
}

static void take_op(void *data, struct sb_rule_env *env, const struct sb_op *op)
{
    if (!op->descriptor || !op->selected)
        return;
    const struct sb_op *load = NULL;
    uint64_t ready_ns = op->from_ns; /* but for the load */
    for (size_t i = 0; i < sb_op_edge_count(op); i++) {
        struct sb_edge edge = sb_op_edge(op, i);
        if (edge.link == SB_LINK_LOAD)
            load = edge.op;
        else
            ready_ns = sb_max(ready_ns, end_of(env, edge.op));
    }
    if (load)
        note_delay(data, env, load->place, load->detail.launch.name_string,
                   (struct tally){.delayed = op->descriptor,
                                  .awaited = load->last_work,
                                  .delay_ns = sb_minus_or_zero(end_of(env, load), ready_ns),
                                  .is_unended = !sb_op_is_bounded(load)});
}

/* Where the driver makes the host wait instead, the first launch itself is long. */
static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    const struct sb_call_record *entry = &call->call->entry;
    if (call->call->action != SB_ACTION_KERNEL || !(entry->flags & SB_CALL_FIRST_LAUNCH) ||
        !sb_call_counts(call) || call->call->waits_for_own_op || !call->call->op)
        return;
    struct tally delay = {.delayed = call->call->op->descriptor};
    uint64_t stream = env->input->definitions->streams.items[entry->stream].driver_id;
    for (const struct sb_part *part = call->parts; part < call->parts + call->part_count; part++) {
        if (!part->descriptor || part->placement.stream == stream)
            continue;
        delay.awaited = delay.awaited ? delay.awaited : part->descriptor;
        delay.delay_ns += part->ns;
    }
    note_delay(data, env, (struct sb_host_place){entry->stack, entry->api},
               entry->detail.launch.name_string, delay);
}

static const char *say_work(struct sb_result *result, const struct sb_op_descriptor *work)
{
    return SB_SAY(result, "%s (%s %s)",
                  work->key.kind == SB_CAUSE_KERNEL
                      ? sb_kernel_phrase(&result->strings, work->key.name)
                      : "other work",
                  work->key.kind <= SB_CAUSE_GRAPH ? "launched" : "enqueued",
                  sb_say_at(result, work->key.site));
}

static void judge(struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    if (tally->delay_ns < LEAST_DELAY_NS)
        return;
    struct sb_finding *finding = sb_add_finding_at(env, &tally->line, tally->delay_ns);
    finding->subject = tally->kernel;
    finding->second_site = tally->awaited->key.site;
    finding->evidence = SB_SAY(
        result, "Kernel %s was loaded lazily %s, so %s could not start %s%s, behind %s.",
        sb_kernel_phrase(&result->strings, tally->kernel), sb_say_at(result, tally->line.site),
        tally->delayed->key.name == tally->kernel ? "it" : say_work(result, tally->delayed),
        tally->is_unended ? "in " : "for ", sb_duration(tally->delay_ns).text,
        say_work(result, tally->awaited));
    finding->fix = SB_SAY(result,
                          "Loading a kernel waits for all earlier work, in any stream. Set "
                          "CUDA_MODULE_LOADING=EAGER, or %s.",
                          sb_in_dialect(env, &tally->line, preloads));
    finding->leads = tally->is_unended || sb_explains_most_stalls(env, tally->delay_ns);
    sb_add_figure(finding, "delay_ns", tally->delay_ns);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    /* What never ended is still here: the earlier work may be waiting for that very kernel. */
    SB_EACH (op, env->tracker->timeline.ops)
        take_op(state, env, *op);
    SB_EACH (tally, state->tallies)
        judge(env, tally);
    free(state->tallies.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_lazy_loading = {
    .state_bytes = sizeof(struct state),
    .counts_warmup = true,
    .take_call = take_call,
    .take_op = take_op,
    .end_process = end_process,
};
