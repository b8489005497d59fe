/* host-bound: in turn after turn, the GPU waits for the user's own work on the host. */
#include "analysis/findings/idle_cost.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_TURNS 4
#define LEAST_PERCENT 10

/* A shorter time between two calls is what launching costs, which is launch-bound's matter. */
#define LEAST_GAP_NS (300 * SB_US)

struct tally {
    struct sb_idle_cost cost;
    const struct sb_site *after;
    uint64_t by_kind_ns[SB_HOST_KIND_COUNT];
    uint64_t ns;
    uint64_t longest_turn_ns;
    uint64_t turn_ns;
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
    struct sb_index driving_lines; /* those under which a library gives the GPU work */
};

static bool is_plain_work(const struct sb_host_stretch *stretch)
{
    return stretch->activity == SB_HOST_ACTIVITY_NONE &&
           (stretch->kind == SB_HOST_COMPUTE || stretch->kind == SB_HOST_SLEEP ||
            stretch->kind == SB_HOST_IO || stretch->kind == SB_HOST_LOCK);
}

static void take_stretch(struct state *state, struct sb_rule_env *env,
                         const struct sb_rule_call *call, const struct sb_host_stretch *stretch)
{
    struct tally *tally = SB_ITEM_FOR(
        &state->index, SB_KEY(SB_WORD(stretch->site), SB_WORD(stretch->after)), state->tallies);
    uint64_t ns = stretch->to_ns - stretch->from_ns;
    tally->turn_ns = (sb_begins_turn(env, &tally->cost) ? 0 : tally->turn_ns) + stretch->idle_ns;
    tally->longest_turn_ns = sb_max(tally->longest_turn_ns, tally->turn_ns);
    tally->after = stretch->after;
    tally->by_kind_ns[stretch->kind] += ns;
    tally->ns += ns;
    sb_idle_cost_see(env, &tally->cost, call, stretch, stretch->site);
    /* Many lines run only once, and the replay has room for few. */
    if (tally->cost.turns > 1)
        sb_idle_cost_spare(env, &tally->cost, call, stretch);
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    if (!call->selected || !call->stretch_count)
        return;
    if (call->call->op && call->origin->via)
        sb_index_of(&state->driving_lines, SB_KEY(SB_WORD(call->origin->site)), 0);
    if (sb_minus_or_zero(call->call->entry.entry_ns, call->stretches->from_ns) < LEAST_GAP_NS)
        return;
    for (size_t i = 0; i < call->stretch_count; i++)
        if (is_plain_work(&call->stretches[i]))
            take_stretch(state, env, call, &call->stretches[i]);
}

/* What a framework does on its way to the GPU, as in fit() or backward(), is its own doing. Where
 * no stack was read, the time between two of one line's calls may be just that. */
static bool is_the_users(const struct state *state, struct sb_rule_env *env,
                         const struct tally *tally)
{
    const struct sb_line *line = &tally->cost.line;
    size_t unused = 0;
    bool drives = sb_index_find(&state->driving_lines, SB_KEY(SB_WORD(line->site)), &unused);
    if (tally->after)
        return !drives || tally->after != line->site;
    if (line->via && (drives || strstr(line->via, "backward")))
        return false;
    return sb_name_origin(env->input, line->stack).is_own;
}

static enum sb_host_kind chief_kind(const struct tally *tally)
{
    enum sb_host_kind chief = SB_HOST_COMPUTE;
    for (enum sb_host_kind kind = 0; kind < SB_HOST_KIND_COUNT; kind++)
        if (tally->by_kind_ns[kind] > tally->by_kind_ns[chief])
            chief = kind;
    return chief;
}

static const char *say_evidence(struct sb_result *result, const struct tally *tally)
{
    static const char *const doings[SB_HOST_KIND_COUNT] = {
        [SB_HOST_COMPUTE] = "computed",
        [SB_HOST_SLEEP] = "slept",
        [SB_HOST_IO] = "waited for a file, a pipe or a socket",
        [SB_HOST_LOCK] = "waited for another thread or process",
    };
    const struct sb_idle_cost *cost = &tally->cost;
    const char *where = sb_say_at(result, cost->line.site);
    if (tally->after)
        where = SB_SAY(result, "between the call %s and the call %s",
                       sb_say_at(result, tally->after), where);
    else if (cost->line.via)
        where = SB_SAY(result, "in %s %s", cost->line.via, where);
    return SB_SAY(result, "The GPU stood idle %s times, for %s in all, while the host %s %s.",
                  sb_number(cost->turns).text, sb_duration(cost->idle_ns).text,
                  doings[chief_kind(tally)], where);
}

/* One helper hides the work only behind as much as the rest of the loop takes. */
static const char *compute_fix(struct sb_result *result, const struct tally *tally,
                               uint64_t saving_ns)
{
    const struct sb_idle_cost *cost = &tally->cost;
    bool is_python = cost->line.site->python;
    uint64_t span_ns = cost->to_ns - cost->from_ns;
    if (sb_minus_or_zero(span_ns, tally->ns) >= saving_ns)
        return SB_SAY(result,
                      "If that work does not need the GPU's latest results, do it while the GPU is "
                      "busy: before the wait, or in another %s. Otherwise make it cheaper.",
                      is_python ? "process" : "thread");
    return SB_SAY(result,
                  "That outlasts the rest of the loop, so make it cheaper or move it to the GPU; "
                  "or, if its turns are independent, run them ahead in several %s.",
                  is_python ? "processes" : "threads");
}

static const char *const waiting_fixes[SB_HOST_KIND_COUNT] = {
    [SB_HOST_SLEEP] =
        "If the sleep polls for something, wait for that thing itself. Unless it sets "
        "the pace on purpose, shorten it, or give the GPU its next work first.",
    [SB_HOST_IO] = "If the data is there to be had, read it ahead in other threads; hand what is "
                   "written to a background thread.",
    [SB_HOST_LOCK] = "If what it waits for does not need the GPU's latest results, start that "
                     "earlier, or run more of it side by side.",
};

static void judge(const struct state *state, struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    const struct sb_idle_cost *cost = &tally->cost;
    /* One long turn among brief ones is set-up, and no habit. */
    if (cost->turns < LEAST_TURNS || tally->longest_turn_ns > cost->idle_ns / 2 ||
        !is_the_users(state, env, tally))
        return;
    struct sb_saving saving = sb_idle_cost_saving(env, cost);
    struct sb_finding *finding = sb_add_idle_finding(env, cost, saving, LEAST_PERCENT);
    if (!finding)
        return;
    const char *fix = waiting_fixes[chief_kind(tally)];
    finding->evidence = say_evidence(result, tally);
    finding->fix = fix ? sb_intern(&result->strings, fix) : compute_fix(result, tally, saving.ns);
    sb_add_figure(finding, "turns", cost->turns);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (tally, state->tallies)
        judge(state, env, tally);
    free(state->tallies.items);
    sb_index_clear(&state->index);
    sb_index_clear(&state->driving_lines);
}

const struct sb_rule sb_rule_host_bound = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
