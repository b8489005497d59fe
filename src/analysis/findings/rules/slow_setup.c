/* slow-setup: a setting or a compiler flag that slows the whole run. */
#include "analysis/findings/kernel_use.h"
#include "analysis/findings/rule_call.h"
#include "analysis/findings/rules/jit.h"
#include "analysis/timeline/hardware_queues.h"

#include <inttypes.h>

#define LEAST_QUEUED_NS SB_MS

struct state {
    struct sb_jit jit;

    uint64_t launches; /* under CUDA_LAUNCH_BLOCKING */
    uint64_t launch_ns;

    /* Waits for kernels that were launched while more streams had work than there are queues. */
    uint32_t most_streams;
    uint64_t sharing_ns;
    uint64_t queued_ns;
    bool queued_is_estimate;
};

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    sb_jit_take_call(&state->jit, env, call);
    if (!sb_call_counts(call))
        return;
    if (call->call->waits_for_own_op) {
        state->launches++;
        state->launch_ns += call->awaited_ns + sb_own_ns(call);
    }
    for (const struct sb_part *part = call->parts; part < call->parts + call->part_count; part++) {
        if (!part->sharing_streams)
            continue;
        state->most_streams = sb_max(state->most_streams, part->sharing_streams);
        state->sharing_ns += part->ns;
        state->queued_ns += part->queued_ns;
        state->queued_is_estimate |= part->queued_ns && part->estimated;
    }
}

static void judge_queues(const struct state *state, struct sb_rule_env *env)
{
    struct sb_result *result = env->input->result;
    if (state->queued_ns < LEAST_QUEUED_NS || state->queued_ns < state->sharing_ns / 4)
        return;
    struct sb_finding *finding = sb_add_finding_at(env, &(struct sb_line){0}, state->queued_ns);
    finding->hint = state->queued_is_estimate;
    finding->evidence = SB_SAY(result,
                               "Kernels stood in line for %s%s while the GPU had room: %" PRIu32
                               " streams share %d hardware queues.",
                               finding->hint ? "about " : "", sb_duration(state->queued_ns).text,
                               state->most_streams, SB_HARDWARE_QUEUES);
    finding->fix = SB_SAY(result, "Set CUDA_DEVICE_MAX_CONNECTIONS=32, for more queues.");
    /* A third is enough: the stalls would name whichever kernel happened to be last in line. */
    finding->leads = sb_explains_most_stalls(env, state->queued_ns + state->queued_ns / 2);
    sb_add_figure(finding, "streams", state->most_streams);
    sb_add_figure(finding, "queued_ns", state->queued_ns);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    const struct state *state = data;
    struct sb_result *result = env->input->result;
    sb_judge_jit(&state->jit, env);
    judge_queues(state, env);
    if (!state->launches)
        return;
    struct sb_finding *finding = sb_add_finding_at(env, &(struct sb_line){0}, state->launch_ns);
    finding->evidence =
        SB_SAY(result, "CUDA_LAUNCH_BLOCKING is set, so the host waited in %s launch%s.",
               sb_number(state->launches).text, state->launches == 1 ? "" : "es");
    finding->fix = SB_SAY(result, "Unset CUDA_LAUNCH_BLOCKING, which is only for debugging.");
    sb_add_figure(finding, "launches", state->launches);
}

static void judge_debug_code(struct sb_rule_env *env, const struct sb_kernel_use *use)
{
    struct sb_result *result = env->input->result;
    if (!use->debug_code || use->blamed_ns < SB_LEAST_KERNEL_BLAME_NS)
        return;
    struct sb_finding *finding = sb_add_kernel_finding(env, use, use->blamed_ns);
    finding->evidence = SB_SAY(result, "%s is device debug code, which is not optimized.",
                               sb_say_launch(result, use->name, use->line.site));
    finding->fix = SB_SAY(result, "Build it without -G; -lineinfo gives lines at no cost.");
}

const struct sb_rule sb_rule_slow_setup = {
    .state_bytes = sizeof(struct state),
    .counts_warmup = true,
    .take_call = take_call,
    .take_kernel_use = judge_debug_code,
    .end_process = end_process,
};
