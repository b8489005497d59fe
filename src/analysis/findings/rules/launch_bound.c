/* launch-bound: the GPU finishes kernels faster than the host can launch them. */
#include "analysis/findings/line.h"
#include "analysis/findings/rule_call.h"

#include <stdlib.h>

#define LEAST_STREAK 16
#define LEAST_LAUNCHES 500

/* What the runtime, or a framework, does for each launch. A longer gap is real work. */
#define LONGEST_NATIVE_GAP_NS (10 * SB_US)
#define LONGEST_PYTHON_GAP_NS (150 * SB_US)

#define GRAPH_NODE_NS SB_US

struct cost {
    uint64_t launches;
    uint64_t call_ns;
    uint64_t gap_ns;
};

/* One thread's launches since it last waited. */
struct streak {
    struct cost cost;
    uint64_t resumed_ns;
};

struct tally {
    struct sb_line line;
    uint64_t launches;
};

struct state {
    SB_LIST(struct streak) streaks; /* by thread */
    struct cost cost;               /* of the streaks that the GPU kept up with */
    struct sb_index index;
    SB_LIST(struct tally) tallies;
};

#define SAME_ARGUMENTS "if their arguments stay the same, "

/* The legacy stream cannot be captured, so each names a stream to capture instead. */
static const char *const fixes[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "Fuse the kernels; or, " SAME_ARGUMENTS "launch them into a stream from "
                           "cudaStreamCreate, capture that in a graph (cudaStreamBeginCapture) and "
                           "launch the graph.",
    [SB_DIALECT_DRIVER] = "Fuse the kernels; or, " SAME_ARGUMENTS "launch them into a stream from "
                          "cuStreamCreate, capture that in a graph (cuStreamBeginCapture) and "
                          "launch the graph.",
    [SB_DIALECT_PYTORCH] =
        "Fuse the kernels with torch.compile, which may round differently; or, if "
        "the step reuses the same tensors and never waits, replay it as a graph "
        "(torch.cuda.graph).",
    [SB_DIALECT_CUPY] = "Fuse the kernels with cupy.fuse; or, " SAME_ARGUMENTS "capture them in a "
                        "graph on a cupy.cuda.Stream() (begin_capture).",
    [SB_DIALECT_PYTHON] =
        "Fuse the kernels; or, " SAME_ARGUMENTS "capture them in a CUDA graph, on "
        "a stream other than the default one.",
};

/* A long wait after the launches shows that the GPU had fallen behind them. */
static void end_streak(struct state *state, struct streak *streak, uint64_t waited_ns)
{
    const struct cost *cost = &streak->cost;
    if (cost->launches >= LEAST_STREAK && waited_ns < (cost->call_ns + cost->gap_ns) / 4) {
        state->cost.launches += cost->launches;
        state->cost.call_ns += cost->call_ns;
        state->cost.gap_ns += cost->gap_ns;
    }
    streak->cost = (struct cost){0};
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    struct streak *streak = SB_ITEM_AT(state->streaks, call->call->entry.thread);
    if (call->call->action == SB_ACTION_KERNEL && sb_call_counts(call)) {
        uint64_t gap_ns = sb_gap_ns(env, streak->resumed_ns, call);
        bool is_framework = call->origin->site->python || call->origin->role;
        if (gap_ns <= (is_framework ? LONGEST_PYTHON_GAP_NS : LONGEST_NATIVE_GAP_NS))
            streak->cost.gap_ns += gap_ns;
        streak->cost.launches++;
        streak->cost.call_ns += sb_own_ns(call);
        struct tally *tally = SB_ITEM_FOR(&state->index, SB_LINE_KEY(call), state->tallies);
        sb_line_see(&tally->line, call, 1);
        tally->launches++;
    }
    if (call->awaited_ns || call->call->wait == SB_WAIT_SURE)
        end_streak(state, streak, call->call->wait == SB_WAIT_QUEUE ? SB_NEVER : call->awaited_ns);
    streak->resumed_ns = sb_resumed_ns(call);
}

static void judge(struct state *state, struct sb_rule_env *env)
{
    struct sb_result *result = env->input->result;
    const struct cost *cost = &state->cost;
    const struct sb_device *busiest = NULL;
    SB_EACH (device, env->input->process->devices)
        if (!busiest || device->busy_ns > busiest->busy_ns)
            busiest = device;
    if (!busiest || cost->launches < LEAST_LAUNCHES)
        return;
    /* Threads may launch at the same time. */
    uint64_t ns = sb_min(cost->call_ns + cost->gap_ns, busiest->span_ns);
    uint64_t idle_ns = sb_minus_or_zero(busiest->span_ns, busiest->busy_ns);
    /* The kernels still have to run, and the gaps may hold work that a graph does not replace. */
    uint64_t graph_ns = sb_max(busiest->busy_ns, cost->launches * GRAPH_NODE_NS);
    if (ns <= busiest->span_ns / 4 || idle_ns <= busiest->span_ns / 3 || ns <= graph_ns)
        return;
    const struct tally *most = state->tallies.items;
    SB_EACH (tally, state->tallies)
        if (tally->launches > most->launches)
            most = tally;

    struct sb_finding *finding = sb_add_finding_at(env, &most->line, ns);
    finding->evidence = SB_SAY(
        result, "The host spent %s on %s launches, %s %s, and the GPU was idle %s of the time.",
        sb_duration(ns).text, sb_number(cost->launches).text,
        most->launches > cost->launches / 2 ? "mostly" : "such as those",
        sb_say_at(result, most->line.site), sb_percent(idle_ns, busiest->span_ns).text);
    finding->fix = sb_intern(&result->strings, sb_in_dialect(env, &most->line, fixes));
    uint64_t high_ns = sb_min(ns, idle_ns);
    sb_set_saving(finding, sb_min(ns - graph_ns, high_ns),
                  sb_minus_or_zero(cost->call_ns, graph_ns), high_ns);
    sb_add_figure(finding, "launches", cost->launches);
    sb_add_figure(finding, "gpu_idle_ns", idle_ns);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (streak, state->streaks)
        end_streak(state, streak, 0);
    judge(state, env);
    free(state->streaks.items);
    free(state->tallies.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_launch_bound = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
