#include "analysis/findings/rules/jit.h"

#include "analysis/findings/rule_call.h"

#include <inttypes.h>

#define LEAST_JIT_NS SB_MS
/* PTX alone is usually deliberate, so while a cache keeps the result only a long JIT is news. */
#define LEAST_CACHED_PTX_NS (500 * SB_MS)
#define LEADING_ONE_IN 5

static const struct {
    uint32_t flag;
    const char *reason;
    const char *fix;
} cache_faults[] = {
    {SB_RETURN_JIT_FORCED, "CUDA_FORCE_PTX_JIT is set", "unset CUDA_FORCE_PTX_JIT"},
    {SB_RETURN_JIT_CACHE_OFF, "CUDA_CACHE_DISABLE is set", "unset CUDA_CACHE_DISABLE"},
    {SB_RETURN_JIT_CACHE_DENIED, "its cache's folder cannot be written",
     "set CUDA_CACHE_PATH to a writable folder that outlasts the run"},
    {SB_RETURN_JIT_CACHE_SMALL, "its cache is too small for the result",
     "raise or unset CUDA_CACHE_MAXSIZE"},
};

/* Machine code runs within its major version only. */
static uint32_t capability_lacking(const struct sb_rule_env *env, uint32_t majors)
{
    SB_EACH (context, env->input->definitions->contexts) {
        uint32_t major = context->compute_capability / 10;
        if (majors && major && major < 32 && !(majors >> major & 1))
            return context->compute_capability;
    }
    return 0;
}

static void add(struct sb_jit_time *tally, const struct sb_rule_call *call)
{
    uint64_t ns = sb_call_ns(call->call) - call->awaited_ns;
    tally->ns += ns;
    tally->includes_context |= call->call->action == SB_ACTION_START_CONTEXT;
    if (ns > tally->longest_ns) {
        tally->longest_ns = ns;
        sb_line_see(&tally->line, call, ns);
    }
}

void sb_jit_take_call(struct sb_jit *state, struct sb_rule_env *env,
                      const struct sb_rule_call *call)
{
    const struct sb_return_record *exit = &call->call->exit;
    if (call->call->action == SB_ACTION_LOAD_MODULE && exit->flags & SB_RETURN_IMAGE_READ) {
        state->last_was_for_other_gpus = capability_lacking(env, exit->detail.image.majors);
        if (state->last_was_for_other_gpus)
            state->built_for = exit->detail.image.newest_capability;
    }
    /* The flag is also on other threads' calls of the same moment, which compile nothing. */
    if (!(exit->flags & SB_RETURN_COMPILED) || !sb_call_counts(call) ||
        call->call->action == SB_ACTION_SYNCHRONIZE || call->call->action == SB_ACTION_POLL)
        return;
    uint32_t cache_flags = 0;
    for (size_t i = 0; i < SB_LENGTH(cache_faults); i++)
        cache_flags |= exit->flags & cache_faults[i].flag;
    state->cache_flags |= cache_flags;
    if (cache_flags)
        add(&state->uncached, call);
    if (call->call->action == SB_ACTION_COMPILE)
        return;
    add(&state->of_images, call);
    if (state->last_was_for_other_gpus)
        add(&state->for_other_gpus, call);
}

static uint32_t gpu_capability(const struct sb_rule_env *env)
{
    const struct sb_definitions *all = env->input->definitions;
    return all->contexts.items[all->contexts.count - 1].compute_capability;
}

/* How to build machine code for the GPU, or NULL where the line's code is not built that way. */
static const char *build_fix(struct sb_rule_env *env, const struct sb_line *line,
                             uint32_t capability)
{
    struct sb_result *result = env->input->result;
    enum sb_dialect dialect = sb_line_dialect(env, line);
    if (!capability || dialect > SB_DIALECT_PYTORCH)
        return NULL;
    if (dialect == SB_DIALECT_PYTORCH)
        return SB_SAY(result,
                      "Install a build for this GPU, or build with TORCH_CUDA_ARCH_LIST=%" PRIu32
                      ".%" PRIu32,
                      capability / 10, capability % 10);
    return SB_SAY(result, "Build it with nvcc -arch=sm_%" PRIu32, capability);
}

/* Libraries have the driver compile some of their kernels on any GPU, however they were built. */
static bool can_be_built(const struct sb_jit *state, struct sb_rule_env *env,
                         const struct sb_jit_time *jit)
{
    bool is_users = jit->line.is_direct || sb_line_dialect(env, &jit->line) == SB_DIALECT_THRUST;
    return (is_users ? state->of_images.ns : state->for_other_gpus.ns) > jit->ns / 2;
}

static void report_uncached(const struct sb_jit *state, struct sb_rule_env *env)
{
    struct sb_result *result = env->input->result;
    const struct sb_jit_time *jit = &state->uncached;
    size_t fault = 0;
    while (!(state->cache_flags & cache_faults[fault].flag))
        fault++;
    const char *build =
        cache_faults[fault].flag != SB_RETURN_JIT_FORCED && can_be_built(state, env, jit)
            ? build_fix(env, &jit->line, gpu_capability(env))
            : NULL;
    uint64_t ns = sb_min(jit->ns, env->input->process->covered_ns);
    struct sb_finding *finding = sb_add_finding_at(env, &jit->line, ns);
    finding->evidence =
        SB_SAY(result, "The driver spent %s compiling PTX (JIT), and will at every start, as %s.",
               sb_duration(ns).text, cache_faults[fault].reason);
    finding->fix = build ? SB_SAY(result, "%s, or %s.", build, cache_faults[fault].fix)
                         : SB_SAY(result, "To spare later runs that, %s.", cache_faults[fault].fix);
    finding->leads = ns > env->input->process->covered_ns / LEADING_ONE_IN &&
                     sb_explains_most_stalls(env, ns / 2);
    sb_set_saving(finding, ns, ns, ns);
    sb_add_figure(finding, "jit_ns", ns);
    sb_add_figure(finding, "gpu_sm", gpu_capability(env));
}

/* In this and the next, the driver's cache may spare a later run on this machine the same work. */
static void report_other_gpus(const struct sb_jit *state, struct sb_rule_env *env, uint32_t wanted)
{
    struct sb_result *result = env->input->result;
    const struct sb_jit_time *jit = &state->for_other_gpus;
    const char *build = build_fix(env, &jit->line, wanted);
    struct sb_finding *finding = sb_add_finding_at(env, &jit->line, jit->ns);
    finding->evidence = SB_SAY(
        result,
        "The driver compiled PTX for %s%s, as the code was built for sm_%" PRIu32
        " and this GPU is sm_%" PRIu32 ".",
        jit->includes_context ? "up to " : "", sb_duration(jit->ns).text, state->built_for, wanted);
    finding->fix = SB_SAY(result, "%s.", build ? build : "Install a build for this GPU");
    sb_set_saving(finding, jit->ns, 0, jit->ns);
    sb_add_figure(finding, "built_for_sm", state->built_for);
    sb_add_figure(finding, "gpu_sm", wanted);
}

static void report_cached(const struct sb_jit *state, struct sb_rule_env *env)
{
    struct sb_result *result = env->input->result;
    const struct sb_jit_time *jit = &state->of_images;
    const char *build = build_fix(env, &jit->line, gpu_capability(env));
    if (!build || !can_be_built(state, env, jit))
        return;
    struct sb_finding *finding = sb_add_finding_at(env, &jit->line, jit->ns);
    finding->hint = true;
    finding->evidence = SB_SAY(result,
                               "The driver spent %s compiling PTX (JIT), which only its cache "
                               "spares the next run.",
                               sb_duration(jit->ns).text);
    finding->fix =
        SB_SAY(result, "%s, if runs start without that cache, as in a new container.", build);
    sb_set_saving(finding, jit->ns, 0, jit->ns);
    sb_add_figure(finding, "jit_ns", jit->ns);
}

void sb_judge_jit(const struct sb_jit *state, struct sb_rule_env *env)
{
    uint32_t wanted = capability_lacking(env, 1U << (state->built_for / 10 % 32));
    if (state->uncached.ns >= LEAST_JIT_NS)
        report_uncached(state, env);
    else if (state->for_other_gpus.ns >= LEAST_JIT_NS && wanted)
        report_other_gpus(state, env, wanted);
    else if (state->of_images.ns >= LEAST_CACHED_PTX_NS)
        report_cached(state, env);
}
