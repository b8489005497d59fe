/* blocking-checkpoint: the GPU waits while a checkpoint is written. */
#include "analysis/findings/idle_cost.h"

#include <stdlib.h>

#define LEAST_PERCENT 2

struct tally {
    struct sb_idle_cost cost;
    uint64_t turn_ns; /* what the latest save added to the cost's gain */
    uint64_t turn_idle_ns;
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
};

static bool is_loading(const struct sb_rule_env *env, uint32_t stack)
{
    return sb_stack_passes(
        env, stack, "",
        "load _load load_file load_state_dict load_checkpoint from_pretrained "
        "load_model load_state _load_from_checkpoint restore restore_checkpoint");
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    for (size_t i = 0; call->selected && env->replay->launches && i < call->stretch_count; i++) {
        const struct sb_host_stretch *stretch = &call->stretches[i];
        if (stretch->activity != SB_HOST_ACTIVITY_CHECKPOINT || is_loading(env, stretch->stack))
            continue;
        const struct sb_site *site = sb_activity_site(stretch);
        struct tally *tally = SB_ITEM_FOR(&state->index, SB_KEY(SB_WORD(site)), state->tallies);
        if (sb_begins_turn(env, &tally->cost))
            tally->turn_ns = tally->turn_idle_ns = 0;
        tally->turn_ns += stretch->to_ns - stretch->from_ns;
        tally->turn_idle_ns += stretch->idle_ns;
        sb_idle_cost_see(env, &tally->cost, call, stretch, site);
        sb_idle_cost_spare(env, &tally->cost, call, stretch);
    }
}

static const char *fix_for(const struct sb_rule_env *env, uint32_t stack)
{
    if (sb_stack_passes(env, stack, "/transformers/trainer.py", NULL))
        return "If a crash may lose more work, raise save_steps in TrainingArguments; or save to a "
               "faster disk.";
    if (sb_stack_passes(env, stack, "/pytorch_lightning/", NULL) ||
        sb_stack_passes(env, stack, "/lightning/", NULL))
        return "Write it in the background, with Trainer(plugins=[AsyncCheckpointIO()]) in a "
               "version that copies the tensors first; or save less often, if a crash may lose "
               "more work.";
    if (sb_stack_passes(env, stack, "/orbax/", NULL) || sb_stack_passes(env, stack, "/flax/", NULL))
        return "Write it in the background, with Orbax's AsyncCheckpointer, and call "
               "wait_until_finished() only before the program ends.";
    if (sb_stack_passes(env, stack, "/torch/distributed/checkpoint/", NULL))
        return "Write it in the background, with torch.distributed.checkpoint.async_save, and wait "
               "for that before the next save and before the program ends.";
    return "Copy the state to the CPU, and save that copy in a background thread. Join the thread "
           "before the next save and before the program ends.";
}

static uint64_t part_of(uint64_t ns, double part, uint64_t most_ns)
{
    return sb_min((uint64_t)((double)ns * part), most_ns);
}

static void judge(struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    struct sb_idle_cost cost = tally->cost;
    struct sb_saving saving = sb_idle_cost_saving(env, &cost);
    /* A save that no launch follows has nothing to hide behind. */
    double part = 1;
    if (!sb_begins_turn(env, &cost)) {
        part -= (double)tally->turn_ns / (double)sb_max(cost.gain.ns, 1);
        cost.idle_ns -= tally->turn_idle_ns;
        cost.turns--;
    }
    /* Nor can more be hidden than the rest of the run takes. */
    uint64_t rest_ns = 0;
    SB_EACH (device, env->input->process->devices)
        rest_ns = sb_max(rest_ns, sb_minus_or_zero(device->span_ns, tally->cost.idle_ns));
    saving =
        (struct sb_saving){part_of(saving.ns, part, rest_ns), part_of(saving.low_ns, part, rest_ns),
                           part_of(saving.high_ns, part, rest_ns)};
    struct sb_finding *finding = sb_add_idle_finding(env, &cost, saving, LEAST_PERCENT);
    if (!finding)
        return;
    finding->evidence = SB_SAY(result, "The GPU waited %s for the writing of %s checkpoint%s %s.",
                               sb_duration(cost.idle_ns).text, sb_number(cost.turns).text,
                               sb_plural(cost.turns), sb_say_at(result, cost.line.site));
    finding->fix = sb_intern(&result->strings, fix_for(env, cost.line.stack));
    sb_add_figure(finding, "checkpoints", cost.turns);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (tally, state->tallies)
        judge(env, tally);
    free(state->tallies.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_blocking_checkpoint = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
