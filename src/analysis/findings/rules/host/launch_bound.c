/* launch-bound: the GPU finishes kernels faster than the host can launch them. */
#include "analysis/findings/line.h"
#include "analysis/findings/rule_call.h"

#include <stdlib.h>

#define LEAST_STREAK 16
#define LEAST_LAUNCHES 500

/* Fewer of the launches than this are a loop's warm-up, unless they cost this much. */
#define LEAST_LAUNCHES_ONE_IN 20
#define ALWAYS_TOLD_NS (100 * SB_MS)

/* What the runtime, or a framework, does for each launch. A longer gap is real work, and
 * host-bound's matter. */
#define LONGEST_NATIVE_GAP_NS (10 * SB_US)
#define LONGEST_PYTHON_GAP_NS (300 * SB_US)

#define GRAPH_NODE_NS SB_US

struct cost {
    uint64_t launches;
    uint64_t ns;          /* in the launches, and in the short gaps between calls */
    uint64_t doubtful_ns; /* the part of the longer of those gaps that may be other work */
    uint64_t busy_ns;     /* the GPU's */
};

/* The launches since a thread that made some of them last waited. Each is judged alone, so that the
 * answer is the same whatever else the report covers. */
struct streak {
    struct cost cost;
    uint64_t spaced_launches; /* those after a long gap */
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t idle_ns; /* the GPU's, by the process's account */
};

struct launcher {
    uint64_t resumed_ns;
    uint64_t launched_ns;
};

struct tally {
    struct sb_line line;
    uint64_t launches;
};

struct state {
    SB_LIST(struct launcher) launchers; /* by thread */
    struct streak streak;
    struct cost cost; /* of the streaks that the GPU kept up with */
    uint64_t all_launches;
    bool last_counted;
    uint64_t busy_ns; /* the GPU's so far, as of the last call */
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
        "If shapes stay the same, use torch.compile(mode=\"reduce-overhead\"), which may round "
        "differently; or, if the step reuses the same tensors and never waits, replay it as a "
        "graph "
        "(torch.cuda.graph).",
    [SB_DIALECT_CUPY] = "Fuse the kernels with cupy.fuse; or, " SAME_ARGUMENTS "capture them in a "
                        "graph on a cupy.cuda.Stream() (begin_capture).",
    [SB_DIALECT_PYTHON] =
        "Fuse the kernels; or, " SAME_ARGUMENTS "capture them in a CUDA graph, on "
        "a stream other than the default one.",
};

static const char *fix_for(struct sb_rule_env *env, const struct sb_line *line)
{
    if (sb_stack_passes(env, line->stack, "/transformers/generation/", NULL))
        return "If the model has a static cache, pass cache_implementation=\"static\" to "
               "generate() "
               "and compile its forward with torch.compile(mode=\"reduce-overhead\"), which may "
               "round differently and takes time once.";
    if (sb_name_origin(env->input, line->stack).is_in_jax)
        return "If the step has no side effects, put all of it under one jax.jit, and a loop of "
               "short steps in jax.lax.scan. That may round differently.";
    return sb_in_dialect(env, line, fixes);
}

/* The kernels still have to run. */
static uint64_t graph_ns(const struct cost *cost)
{
    return sb_max(cost->busy_ns, cost->launches * GRAPH_NODE_NS);
}

/* A long wait after the launches shows that the GPU had fallen behind them. */
static void end_streak(struct state *state, uint64_t waited_ns)
{
    struct streak *streak = &state->streak;
    struct cost *cost = &streak->cost;
    /* Threads may launch at the same time. */
    cost->ns = sb_min(cost->ns, streak->to_ns - streak->from_ns);
    /* The replay takes host functions, and the time between short kernels, for the GPU's. */
    cost->busy_ns =
        sb_min(cost->busy_ns, sb_minus_or_zero(streak->to_ns - streak->from_ns, streak->idle_ns));
    if (cost->launches >= LEAST_STREAK && streak->spaced_launches <= cost->launches / 4 &&
        waited_ns < cost->ns / 4 && graph_ns(cost) < cost->ns - cost->ns / 3) {
        state->cost.launches += cost->launches;
        state->cost.ns += cost->ns;
        state->cost.doubtful_ns += cost->doubtful_ns;
        state->cost.busy_ns += cost->busy_ns;
    }
    *streak = (struct streak){0};
}

/* The replay has run the last call by now. */
static void count_gpu_time(struct state *state, const struct sb_replay *replay)
{
    uint64_t busy_ns =
        sb_minus_or_zero(replay->gpu_done.ns[SB_RECORDED_SCENARIO][SB_END_TIMES_LIKELY],
                         replay->gpu_idle.ns[SB_RECORDED_SCENARIO][SB_END_TIMES_LIKELY]);
    if (state->last_counted && state->streak.cost.launches)
        state->streak.cost.busy_ns += sb_minus_or_zero(busy_ns, state->busy_ns);
    state->busy_ns = busy_ns;
}

/* Returns whether the gap was short. */
static bool count_gap(struct cost *cost, const struct sb_rule_call *call, uint64_t gap_ns)
{
    bool is_framework = call->origin->site->python || call->origin->role;
    uint64_t longest_ns = is_framework ? LONGEST_PYTHON_GAP_NS : LONGEST_NATIVE_GAP_NS;
    if (gap_ns > longest_ns)
        return false;
    cost->ns += gap_ns;
    cost->doubtful_ns += sb_minus_or_zero(gap_ns, longest_ns / 2);
    return true;
}

/* A framework may order each launch, and note its end, with calls that a graph saves too. */
static bool accompanies_launches(const struct sb_rule_call *call)
{
    enum sb_action action = call->call->action;
    return call->origin->via && (action == SB_ACTION_EVENT_RECORD ||
                                 action == SB_ACTION_EVENT_WAIT || action == SB_ACTION_CALLBACK);
}

static void count_launch(struct state *state, const struct sb_rule_call *call, uint64_t gap_ns)
{
    struct streak *streak = &state->streak;
    if (!streak->cost.launches++)
        streak->from_ns = call->call->entry.entry_ns;
    streak->from_ns = sb_min(streak->from_ns, call->call->entry.entry_ns);
    streak->to_ns = sb_max(streak->to_ns, call->call->exit.return_ns);
    streak->spaced_launches += !count_gap(&streak->cost, call, gap_ns);
    streak->cost.ns += sb_own_ns(call);
    struct tally *tally = SB_ITEM_FOR(&state->index, SB_LINE_KEY(call), state->tallies);
    sb_line_see(&tally->line, call, 1);
    tally->launches++;
    state->all_launches++;
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    count_gpu_time(state, env->replay);
    state->last_counted = sb_call_counts(call);
    struct launcher *launcher = SB_ITEM_AT(state->launchers, call->call->entry.thread);
    uint64_t gap_ns = sb_gap_ns(launcher->resumed_ns, call);
    bool is_in_streak =
        state->streak.cost.launches && launcher->launched_ns >= state->streak.from_ns;
    launcher->resumed_ns = sb_resumed_ns(call);
    if (state->last_counted && call->call->action == SB_ACTION_KERNEL) {
        count_launch(state, call, gap_ns);
        launcher->launched_ns = call->call->entry.entry_ns;
        is_in_streak = true;
    } else if (state->last_counted && is_in_streak) {
        count_gap(&state->streak.cost, call, gap_ns);
        state->streak.cost.ns += accompanies_launches(call) ? sb_own_ns(call) : 0;
    }
    if (state->last_counted && state->streak.cost.launches > 1)
        state->streak.idle_ns += call->idle_before_ns + call->idle_inside_ns;
    /* A pool that asks whether old work has ended does not wait. */
    bool may_wait = call->call->wait == SB_WAIT_SURE && call->call->action != SB_ACTION_POLL;
    if (is_in_streak && (call->awaited_ns || may_wait))
        end_streak(state, call->call->wait == SB_WAIT_QUEUE ? SB_NEVER : call->awaited_ns);
}

static void judge(struct state *state, struct sb_rule_env *env)
{
    struct sb_result *result = env->input->result;
    const struct cost *cost = &state->cost;
    if (cost->launches < LEAST_LAUNCHES ||
        (cost->launches < state->all_launches / LEAST_LAUNCHES_ONE_IN && cost->ns < ALWAYS_TOLD_NS))
        return;
    const struct tally *most = state->tallies.items;
    SB_EACH (tally, state->tallies)
        if (tally->launches > most->launches)
            most = tally;

    uint64_t idle_ns = cost->ns - cost->busy_ns;
    struct sb_finding *finding = sb_add_finding_at(env, &most->line, cost->ns);
    finding->evidence = SB_SAY(
        result, "The host spent %s on %s launches, %s %s, and the GPU was idle %s of that time.",
        sb_duration(cost->ns).text, sb_number(cost->launches).text,
        most->launches > cost->launches / 2 ? "mostly" : "such as those",
        sb_say_at(result, most->line.site), sb_percent(idle_ns, cost->ns).text);
    finding->fix = sb_intern(&result->strings, fix_for(env, &most->line));
    uint64_t saving_ns = cost->ns - graph_ns(cost);
    sb_set_saving(finding, saving_ns, sb_minus_or_zero(saving_ns, cost->doubtful_ns), idle_ns);
    sb_add_figure(finding, "launches", cost->launches);
    sb_add_figure(finding, "gpu_idle_ns", idle_ns);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    count_gpu_time(state, env->replay);
    end_streak(state, 0);
    judge(state, env);
    free(state->launchers.items);
    free(state->tallies.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_launch_bound = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
