/* input-bound: the GPU waits for a loader's next batch. */
#include "analysis/findings/idle_cost.h"

#include <stdlib.h>

#define LEAST_TURNS 4
#define LEAST_PERCENT 5

/* Workers are not all busy all the time, and handing a batch over has its cost. */
#define WORKER_MARGIN 1.25
#define MOST_WORKERS 16

#define LOADER_FILE "/torch/utils/data/dataloader.py"
#define FETCH_FILE "/torch/utils/data/_utils/fetch.py"

enum phase {
    UNREAD,
    OTHER,
    FOREIGN,  /* in a loader that is not PyTorch's */
    FETCHING, /* on this very thread, so there are no workers */
    AWAITING_WORKERS,
    RESTARTING_WORKERS,
    PHASE_COUNT
};

struct loader {
    struct sb_idle_cost cost;
    uint64_t by_phase_ns[PHASE_COUNT];
    uint64_t restarts;
    bool turn_restarts;
    uint64_t turn_from_ns;
    uint64_t turn_idle_ns;
    double idle_fractions; /* of each whole turn, added up */
    bool uses_gpu;         /* its dataset does */
    bool is_map_style;
};

struct state {
    struct sb_index index;
    SB_LIST(struct loader) loaders;
    SB_LIST(enum phase) phases; /* by stack */
};

static enum phase read_phase(const struct sb_rule_env *env, uint32_t stack)
{
    if (sb_stack_passes(env, stack, FETCH_FILE, NULL))
        return FETCHING;
    if (sb_stack_passes(env, stack, LOADER_FILE, "_get_data _try_get_data"))
        return AWAITING_WORKERS;
    if (sb_stack_passes(env, stack, LOADER_FILE, "_shutdown_workers") ||
        (sb_stack_passes(env, stack, LOADER_FILE, "_get_iterator") &&
         sb_stack_passes(env, stack, "/multiprocessing/", NULL)))
        return RESTARTING_WORKERS;
    bool is_around_pytorchs = sb_stack_passes(env, stack, "/torch/utils/data/", NULL) ||
                              sb_stack_passes(env, stack, "lightning/", NULL) ||
                              sb_stack_passes(env, stack, "/accelerate/", NULL) ||
                              sb_stack_passes(env, stack, "/transformers/", NULL);
    return is_around_pytorchs ? OTHER : FOREIGN;
}

static enum phase phase_of(struct state *state, const struct sb_rule_env *env, uint32_t stack)
{
    enum phase *phase = SB_ITEM_AT(state->phases, stack);
    if (*phase == UNREAD)
        *phase = read_phase(env, stack);
    return *phase;
}

static void begin_turn(struct loader *loader, uint64_t at_ns)
{
    if (loader->cost.turns && at_ns > loader->turn_from_ns)
        loader->idle_fractions +=
            (double)loader->turn_idle_ns / (double)(at_ns - loader->turn_from_ns);
    loader->turn_from_ns = at_ns;
    loader->turn_idle_ns = 0;
    loader->turn_restarts = false;
}

static struct loader *take_stretch(struct state *state, struct sb_rule_env *env,
                                   const struct sb_rule_call *call,
                                   const struct sb_host_stretch *stretch)
{
    const struct sb_site *site = sb_activity_site(stretch);
    struct loader *loader = SB_ITEM_FOR(&state->index, SB_KEY(SB_WORD(site)), state->loaders);
    enum phase phase = phase_of(state, env, stretch->stack);
    if (sb_begins_turn(env, &loader->cost))
        begin_turn(loader, stretch->from_ns);
    sb_idle_cost_see(env, &loader->cost, call, stretch, site);
    /* Nothing can overlap with the first batch. */
    if (loader->cost.turns == 1)
        return loader;
    sb_idle_cost_spare(env, &loader->cost, call, stretch);
    loader->turn_idle_ns += stretch->idle_ns;
    loader->by_phase_ns[phase] += stretch->idle_ns;
    loader->restarts += phase == RESTARTING_WORKERS && !loader->turn_restarts;
    loader->turn_restarts |= phase == RESTARTING_WORKERS;
    if (phase == FETCHING && !loader->is_map_style)
        loader->is_map_style = sb_stack_passes(env, stretch->stack, "", "__getitem__ __getitems__");
    return loader;
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct loader *loader = NULL;
    for (size_t i = 0; call->selected && i < call->stretch_count; i++)
        if (call->stretches[i].activity == SB_HOST_ACTIVITY_DATA_LOADING)
            loader = take_stretch(data, env, call, &call->stretches[i]);
    if (loader && call->call->op && phase_of(data, env, call->call->entry.stack) == FETCHING)
        loader->uses_gpu = true;
}

/* How many times faster batches must come for the GPU never to wait. The mean over turns is not
 * misled by one long pause, nor the whole span by workers that deliver in bursts. */
static double speed_wanted(const struct loader *loader)
{
    const struct sb_idle_cost *cost = &loader->cost;
    double by_turn = loader->idle_fractions / (double)(cost->turns - 2);
    double by_span = (double)cost->idle_ns / (double)sb_max(cost->to_ns - cost->from_ns, 1);
    double rest = 1 - (by_turn > by_span ? by_turn : by_span);
    return rest > 0.001 ? 1 / rest : 1000;
}

static uint64_t with_margin(double speed)
{
    return (uint64_t)(speed * WORKER_MARGIN) + 1;
}

/* With the most workers that are advised, a far slower loader still sets the pace. */
static struct sb_saving limit_to_workers(struct sb_saving saving, double speed)
{
    double part = speed > MOST_WORKERS ? (1 - 1.0 / MOST_WORKERS) / (1 - 1 / speed) : 1;
    return (struct sb_saving){(uint64_t)((double)saving.ns * part),
                              (uint64_t)((double)saving.low_ns * part), saving.high_ns};
}

static bool is_in_trainer(const struct sb_rule_env *env, const struct loader *loader)
{
    return sb_stack_passes(env, loader->cost.line.stack, "/transformers/trainer.py", NULL);
}

static const char *add_workers(struct sb_rule_env *env, const struct loader *loader,
                               uint64_t workers)
{
    struct sb_result *result = env->input->result;
    if (loader->uses_gpu)
        return sb_intern(&result->strings,
                         "Its dataset uses the GPU, which forked workers cannot. Make the items on "
                         "the CPU, in workers, and move whole batches; or, if the data is on the "
                         "GPU already, index a whole batch at once.");
    return SB_SAY(result,
                  is_in_trainer(env, loader)
                      ? "Set dataloader_num_workers=%s in TrainingArguments, if that many cores "
                        "are free. %s"
                      : "Give it num_workers=%s, if that many cores are free. %s",
                  sb_number(workers).text,
                  loader->is_map_style
                      ? "Random transforms will draw other numbers."
                      : "An IterableDataset must then share its items out among the workers.");
}

static const char *help_workers(struct sb_rule_env *env, const struct loader *loader)
{
    struct sb_result *result = env->input->result;
    const char *prefix = is_in_trainer(env, loader) ? "dataloader_" : "";
    const uint64_t *ns = loader->by_phase_ns;
    /* Each pass also waits for its first batch, so more workers would only take longer to start. */
    if (loader->restarts > 1 && ns[RESTARTING_WORKERS] > ns[AWAITING_WORKERS] / 2)
        return SB_SAY(result,
                      "They are started anew for each pass. Unless the dataset changes between "
                      "passes, set %spersistent_workers=True.",
                      prefix);
    return SB_SAY(result,
                  "Make %snum_workers %s times as large, if cores and storage have room; or make "
                  "items cheaper, as by decoding or resizing them once, ahead of the run.",
                  prefix, sb_number(with_margin(speed_wanted(loader))).text);
}

static void judge_foreign(struct sb_rule_env *env, const struct loader *loader)
{
    struct sb_result *result = env->input->result;
    const struct sb_idle_cost *cost = &loader->cost;
    struct sb_finding *finding =
        sb_add_idle_finding(env, cost, sb_idle_cost_saving(env, cost), LEAST_PERCENT);
    if (!finding)
        return;
    finding->evidence = SB_SAY(result, "The GPU waited %s for data loading %s.",
                               sb_duration(cost->idle_ns).text, sb_say_at(result, cost->line.site));
    finding->fix = SB_SAY(result,
                          "Have the loader prefetch its batches in order, with %s times as many "
                          "threads or processes as now, if cores are free; or make items cheaper.",
                          sb_number(with_margin(speed_wanted(loader))).text);
    sb_add_figure(finding, "waits", cost->turns);
}

static void judge(struct sb_rule_env *env, const struct loader *loader)
{
    struct sb_result *result = env->input->result;
    const struct sb_idle_cost *cost = &loader->cost;
    const uint64_t *ns = loader->by_phase_ns;
    uint64_t workers_ns = ns[AWAITING_WORKERS] + ns[RESTARTING_WORKERS];
    if (cost->turns >= LEAST_TURNS && ns[FOREIGN] > cost->gain_idle_ns / 2) {
        judge_foreign(env, loader);
        return;
    }
    /* Workers do not take over a sampler's time. */
    if (cost->turns < LEAST_TURNS || sb_max(ns[FETCHING], workers_ns) <= cost->gain_idle_ns / 2)
        return;
    bool has_workers = workers_ns > ns[FETCHING];
    double speed = speed_wanted(loader);
    struct sb_saving saving = sb_idle_cost_saving(env, cost);
    struct sb_finding *finding = sb_add_idle_finding(
        env, cost, has_workers ? saving : limit_to_workers(saving, speed), LEAST_PERCENT);
    if (!finding)
        return;
    finding->evidence =
        SB_SAY(result,
               has_workers
                   ? "The workers of the DataLoader %s fall behind, and the GPU waited %s for them."
                   : "The DataLoader %s has no workers, and the GPU waited %s for it.",
               sb_say_at(result, cost->line.site), sb_duration(cost->idle_ns).text);
    sb_add_figure(finding, "waits", cost->turns);
    if (has_workers) {
        finding->fix = help_workers(env, loader);
        return;
    }
    uint64_t workers = sb_min(with_margin(speed), MOST_WORKERS);
    finding->fix = add_workers(env, loader, workers);
    sb_add_figure(finding, "workers_wanted", workers);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (loader, state->loaders)
        judge(env, loader);
    free(state->loaders.items);
    free(state->phases.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_input_bound = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
