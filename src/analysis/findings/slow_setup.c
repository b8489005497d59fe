/* slow-setup: a setting or a compiler flag that slows the whole run. */
#include "analysis/findings/kernel_use.h"
#include "analysis/findings/rule_call.h"

#include <inttypes.h>

#define RULE "slow-setup"
#define LEAST_JIT_NS SB_MS

struct state {
    uint64_t launches;
    uint64_t launch_ns;

    bool last_image_lacked_code; /* with lazy loading, a later call compiles it */
    uint32_t built_for;
    uint64_t jit_ns;
    uint64_t longest_jit_ns;
    struct sb_line longest_jit;
};

/* Machine code runs within its major version only. PTX alone is taken to be deliberate. */
static uint32_t capability_lacking(const struct sb_pass *pass, uint32_t majors)
{
    SB_EACH (context, pass->definitions->contexts) {
        uint32_t major = context->compute_capability / 10;
        if (majors && major && major < 32 && !(majors >> major & 1))
            return context->compute_capability;
    }
    return 0;
}

static void take_call(void *data, struct sb_pass *pass, const struct sb_rule_call *call)
{
    struct state *state = data;
    const struct sb_return_record *exit = &call->call->exit;
    if (call->call->action == SB_ACTION_LOAD_MODULE && exit->flags & SB_RETURN_IMAGE_READ) {
        state->last_image_lacked_code = capability_lacking(pass, exit->detail.image.majors);
        if (state->last_image_lacked_code)
            state->built_for = exit->detail.image.newest_capability;
    }
    if (!sb_call_counts(call))
        return;
    if (call->call->waits_for_own_op) {
        state->launches++;
        state->launch_ns += call->awaited_ns + sb_own_ns(call);
    }
    if (!(exit->flags & SB_RETURN_COMPILED) || call->call->action == SB_ACTION_COMPILE ||
        !state->last_image_lacked_code)
        return;
    uint64_t ns = sb_call_ns(call->call) - call->awaited_ns;
    state->jit_ns += ns;
    if (ns > state->longest_jit_ns) {
        state->longest_jit_ns = ns;
        sb_line_see(&state->longest_jit, call, ns);
    }
}

static void judge_jit(const struct state *state, struct sb_pass *pass)
{
    struct sb_result *result = pass->names.result;
    uint32_t wanted = capability_lacking(pass, 1U << (state->built_for / 10 % 32));
    if (state->jit_ns < LEAST_JIT_NS || !wanted)
        return;
    struct sb_finding *finding = sb_add_finding_at(pass, RULE, &state->longest_jit, state->jit_ns);
    finding->evidence =
        SB_SAY(result,
               "The driver compiled PTX for %s, as the code was built for sm_%" PRIu32
               " and this GPU is sm_%" PRIu32 ".",
               sb_duration(state->jit_ns).text, state->built_for, wanted);
    if (sb_line_dialect(pass, &state->longest_jit) == SB_DIALECT_PYTORCH)
        finding->fix =
            SB_SAY(result,
                   "Install a build for this GPU, or build with TORCH_CUDA_ARCH_LIST=%" PRIu32
                   ".%" PRIu32 ".",
                   wanted / 10, wanted % 10);
    else
        finding->fix = SB_SAY(result, "Build it with nvcc -arch=sm_%" PRIu32 ".", wanted);
    /* The driver's cache may spare a later run on this machine the same work. */
    sb_set_saving(finding, state->jit_ns, 0, state->jit_ns);
    sb_add_figure(finding, "built_for_sm", state->built_for);
    sb_add_figure(finding, "gpu_sm", wanted);
}

static void end_process(void *data, struct sb_pass *pass)
{
    const struct state *state = data;
    struct sb_result *result = pass->names.result;
    judge_jit(state, pass);
    if (!state->launches)
        return;
    struct sb_finding *finding =
        sb_add_finding_at(pass, RULE, &(struct sb_line){0}, state->launch_ns);
    finding->evidence =
        SB_SAY(result, "CUDA_LAUNCH_BLOCKING is set, so the host waited in %s launch%s.",
               sb_number(state->launches).text, state->launches == 1 ? "" : "es");
    finding->fix = SB_SAY(result, "Unset CUDA_LAUNCH_BLOCKING, which is only for debugging.");
    sb_add_figure(finding, "launches", state->launches);
}

void sb_judge_debug_code(struct sb_pass *pass, const struct sb_kernel_use *use)
{
    struct sb_result *result = pass->names.result;
    if (!use->debug_code || use->blamed_ns < SB_LEAST_KERNEL_BLAME_NS)
        return;
    struct sb_finding *finding = sb_add_kernel_finding(pass, RULE, use, use->blamed_ns);
    finding->evidence = SB_SAY(result, "%s is device debug code, which is not optimized.",
                               sb_say_launch(result, use->name, use->line.site));
    finding->fix = SB_SAY(result, "Build it without -G; -lineinfo gives lines at no cost.");
}

const struct sb_rule sb_rule_slow_setup = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
