#include "analysis/verdict/step_sentences.h"

#include "result/extra_phrases.h"
#include "support/times.h"

#include <stdlib.h>

#define GPU_BOUND_IDLE_ONE_IN 20

/* A call that takes this part of the steps' time says well enough what they wait for. */
#define TELLING_STALL_ONE_IN 4

struct sb_result sb_steady_view(const struct sb_result *result)
{
    struct sb_result view = *result;
    view.idle_by_line = (__typeof__(view.idle_by_line)){0};
    SB_EACH (whole, result->idle_by_line) {
        struct sb_idle_line line = *whole;
        line.total_ns = 0;
        line.causes = (__typeof__(line.causes)){0};
        SB_EACH (cause, whole->causes) {
            struct sb_idle_cause steady = *cause;
            line.total_ns += steady.ns = sb_min(cause->steady_ns, cause->ns);
            if (steady.ns)
                *SB_APPEND(line.causes) = steady;
        }
        /* Those count the whole run, and would be made too much of. */
        if (line.total_ns < whole->total_ns - whole->total_ns / 4)
            line.inner_lines.count = 0;
        if (line.total_ns)
            *SB_APPEND(view.idle_by_line) = line;
    }
    return view;
}

void sb_steady_view_free(struct sb_result *view)
{
    SB_EACH (line, view->idle_by_line)
        free(line->causes.items);
    free(view->idle_by_line.items);
}

const struct sb_site *sb_say_warmup(struct sb_draft *draft)
{
    const struct sb_steps *steps = draft->result->steps;
    const struct sb_extra_cause *largest = steps->warmup.items;
    while (!largest->site)
        largest++;
    sb_draft_say(
        draft, "Warm-up took %s of the run, in %s step%s: %s for ",
        sb_percent(steps->warmup_ns, draft->result->processes.items[steps->process].covered_ns)
            .text,
        sb_number(steps->warmup_count).text, sb_plural(steps->warmup_count),
        sb_duration(largest->ns).text);
    sb_draft_accuse(draft, "%s", sb_extra_cause_phrase(draft->pool, largest));
    sb_draft_say(draft, ".");
    return largest->site;
}

void sb_say_stall_per_step(struct sb_draft *draft, const struct sb_entry *entry,
                           struct sb_steady_state steady)
{
    uint64_t ns = sb_min(entry->steady_ns, steady.ns);
    sb_draft_say(draft, "That call takes %s a step, or %s of the steps' time.",
                 sb_duration(ns / steady.count).text, sb_percent(ns, steady.ns).text);
}

/* Collectives, copies and host functions count as work too, but may be waiting. */
static bool mostly_computes(const struct sb_result *result, uint64_t busy_ns)
{
    uint64_t computing_ns = 0;
    SB_EACH (kernel, result->kernels)
        computing_ns += kernel->communication ? 0 : kernel->total_ns;
    return computing_ns > busy_ns - busy_ns / 5;
}

bool sb_say_gpu_bound(struct sb_draft *draft, const struct sb_entry *entry,
                      struct sb_steady_state steady)
{
    const struct sb_kernel_summary *kernels = draft->result->kernel_summary;
    if (steady.gpu_idle_ns > steady.ns / GPU_BOUND_IDLE_ONE_IN ||
        entry->steady_ns >= steady.ns / TELLING_STALL_ONE_IN || !kernels ||
        !kernels->by_kernel.count ||
        !mostly_computes(draft->result, steady.ns - steady.gpu_idle_ns))
        return false;
    const struct sb_kernel_group *longest = kernels->by_kernel.items;
    sb_draft_say(
        draft, "The GPU is the bottleneck: it was at work for %s of each step, %s%s of that in ",
        sb_percent(steady.ns - steady.gpu_idle_ns, steady.ns).text,
        longest->estimated ? "about " : "", sb_percent(longest->total_ns, kernels->total_ns).text);
    sb_draft_accuse(draft, "%s", sb_kernel_phrase(draft->pool, longest->name));
    sb_draft_say(draft, "; report --kernels lists where its time went.");
    return true;
}
