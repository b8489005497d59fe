#include "result/steady_state.h"

#include "support/times.h"

#define LEAST_STEADY_STEPS 8
#define LEAST_STEADY_NS (20 * SB_MS)

/* Less is no news, whatever part of the run it is. */
#define LEAST_LEADING_WARMUP_NS (200 * SB_MS)

static bool is_warmup_most_of_run(const struct sb_result *result)
{
    const struct sb_steps *steps = result->steps;
    return steps && steps->warmup_ns > result->processes.items[steps->process].covered_ns / 2;
}

bool sb_is_mostly_warmup(const struct sb_result *result)
{
    if (!is_warmup_most_of_run(result) || result->steps->warmup_ns < LEAST_LEADING_WARMUP_NS)
        return false;
    uint64_t ns = 0;
    SB_EACH (part, result->steps->warmup)
        ns += part->site && (part->on_host || part->kind == SB_CAUSE_STARTUP) ? part->ns : 0;
    return ns > result->steps->warmup_ns / 2;
}

/* Imports and compiles before the first step or after the last. */
static uint64_t paid_once_outside_steps_ns(const struct sb_result *result)
{
    uint64_t ns = 0;
    SB_EACH (line, result->idle_by_line) {
        if (line->activity != SB_HOST_ACTIVITY_IMPORT &&
            line->activity != SB_HOST_ACTIVITY_COMPILING)
            continue;
        SB_EACH (cause, line->causes)
            ns += sb_minus_or_zero(cause->ns, cause->steady_ns);
    }
    SB_EACH (part, result->steps->warmup)
        if (part->activity == SB_HOST_ACTIVITY_IMPORT ||
            part->activity == SB_HOST_ACTIVITY_COMPILING)
            ns = sb_minus_or_zero(ns, part->ns * result->steps->processes.count);
    return ns;
}

struct sb_steady_state sb_steady_state_of(const struct sb_result *result)
{
    const struct sb_steps *steps = result->steps;
    struct sb_steady_state steady = {0};
    if (!steps || sb_minus_or_zero(steps->count, steps->warmup_count) < LEAST_STEADY_STEPS ||
        steps->steady_ns < LEAST_STEADY_NS ||
        (is_warmup_most_of_run(result) && !sb_is_mostly_warmup(result)))
        return steady;
    uint64_t set_apart_ns = paid_once_outside_steps_ns(result);
    SB_EACH (process, steps->processes) {
        steady.count += sb_minus_or_zero(process->count, process->warmup_count);
        steady.ns += process->steady_ns;
        steady.gpu_idle_ns += sb_min(process->gpu_idle_ns, process->steady_ns);
        set_apart_ns += process->warmup_ns;
    }
    uint64_t working_ns = 0;
    SB_EACH (process, result->processes)
        if (process->account)
            working_ns += process->account->gpu_busy_ns + process->account->gpu_idle_ns;
    uint64_t other_ns = sb_minus_or_zero(working_ns, steady.ns + set_apart_ns);
    return steady.count && steady.ns && steady.ns >= other_ns ? steady
                                                              : (struct sb_steady_state){0};
}
