#include "result/result.h"

#include "support/times.h"

#include <stdlib.h>
#include <string.h>

/* Beside a wait, a saving of less than this part of it is within the replay's error. */
#define LEAST_SAVING_ONE_IN 50

const char *sb_cause_kind_name(enum sb_cause_kind kind)
{
    static const char *const names[SB_CAUSE_KIND_COUNT] = {
        [SB_CAUSE_KERNEL] = "kernel",     [SB_CAUSE_GRAPH] = "graph",
        [SB_CAUSE_COPY] = "copy",         [SB_CAUSE_CALLBACK] = "callback",
        [SB_CAUSE_EXTERNAL] = "external", [SB_CAUSE_TRANSFER] = "transfer",
        [SB_CAUSE_STARTUP] = "startup",   [SB_CAUSE_DRIVER] = "driver",
        [SB_CAUSE_THREAD] = "thread",     [SB_CAUSE_UNEXPLAINED] = "unexplained",
    };
    return names[kind];
}

const char *sb_origin_kind_name(enum sb_origin_kind kind)
{
    static const char *const names[SB_ORIGIN_KIND_COUNT] = {
        [SB_ORIGIN_BACKWARD] = "backward", [SB_ORIGIN_RECOMPUTED] = "recomputed",
        [SB_ORIGIN_CAPTURED] = "captured", [SB_ORIGIN_ADDED] = "added",
        [SB_ORIGIN_LAUNCHED] = "launched",
    };
    return names[kind];
}

const char *sb_host_kind_name(enum sb_host_kind kind)
{
    static const char *const names[SB_HOST_KIND_COUNT] = {
        [SB_HOST_COMPUTE] = "compute", [SB_HOST_SLEEP] = "sleep",
        [SB_HOST_IO] = "io",           [SB_HOST_LOCK] = "lock",
        [SB_HOST_GIL] = "gil",         [SB_HOST_GC] = "gc",
        [SB_HOST_DRIVER] = "driver",   [SB_HOST_DESCHEDULED] = "descheduled",
        [SB_HOST_UNKNOWN] = "unknown",
    };
    return names[kind];
}

const char *sb_host_activity_name(enum sb_host_activity activity)
{
    static const char *const names[SB_HOST_ACTIVITY_COUNT] = {
        [SB_HOST_ACTIVITY_DATA_LOADING] = "data loading",
        [SB_HOST_ACTIVITY_COMPILING] = "compiling",
        [SB_HOST_ACTIVITY_IMPORT] = "import",
        [SB_HOST_ACTIVITY_CHECKPOINT] = "checkpoint",
        [SB_HOST_ACTIVITY_COMMUNICATION] = "communication",
    };
    return names[activity];
}

void sb_stall_free(struct sb_stall *stall)
{
    SB_EACH (cause, stall->causes) {
        free(cause->contended_with.items);
        free(cause->suspects.items);
        free(cause->inner_lines.items);
    }
    SB_EACH (instance, stall->worst) {
        free(instance->causes.items);
        free(instance->timeline.items);
    }
    free(stall->causes.items);
    free(stall->inner_lines.items);
    free(stall->by_line.items);
    free(stall->by_kernel.items);
    free(stall->by_range.items);
    free(stall->copies.items);
    free(stall->first.causes.items);
    free(stall->first.timeline.items);
    free(stall->worst.items);
    free(stall->threads.items);
    free(stall->ranges.items);
}

static void free_kernels(struct sb_result *result)
{
    SB_EACH (kernel, result->kernels)
        free(kernel->inner_lines.items);
    free(result->kernels.items);
    if (!result->kernel_summary)
        return;
    free(result->kernel_summary->by_kernel.items);
    free(result->kernel_summary->by_line.items);
    free(result->kernel_summary->by_module.items);
    free(result->kernel_summary->by_operator.items);
}

static void free_ranks(struct sb_result *result)
{
    SB_EACH (collective, result->collectives)
        free(collective->ranks.items);
    free(result->collectives.items);
    SB_EACH (straggler, result->stragglers)
        free(straggler->causes.items);
    free(result->stragglers.items);
    SB_EACH (missing, result->missing)
        sb_missing_free(missing);
    free(result->missing.items);
    sb_rank_waits_clear(result->rank_waits);
}

void sb_steps_clear(struct sb_steps *steps)
{
    if (!steps)
        return;
    SB_EACH (step, steps->slow)
        free(step->causes.items);
    SB_EACH (group, steps->slow_groups)
        free(group->causes.items);
    SB_EACH (process, steps->processes)
        free(process->series.items);
    free(steps->warmup.items);
    free(steps->typical.items);
    free(steps->slow.items);
    free(steps->slow_groups.items);
    free(steps->drift.causes.items);
    free(steps->series.items);
    free(steps->processes.items);
    *steps = (struct sb_steps){0};
}

void sb_result_free(struct sb_result *result)
{
    if (!result)
        return;
    free_kernels(result);
    SB_EACH (stall, result->stalls)
        sb_stall_free(stall);
    SB_EACH (process, result->processes) {
        free(process->threads.items);
        free(process->devices.items);
    }
    SB_EACH (fault, result->faults)
        free(fault->in_flight.items);
    SB_EACH (gpu, result->shared_gpus)
        free(gpu->processes.items);
    sb_steps_clear(result->steps);
    free_ranks(result);
    SB_EACH (allocation, result->allocations)
        free(*allocation);
    free(result->processes.items);
    free(result->stalls.items);
    free(result->waiting.items);
    free(result->running.items);
    free(result->faults.items);
    free(result->findings.items);
    free(result->ranges.items);
    free(result->startup.items);
    free(result->idle.items);
    free(result->shared_gpus.items);
    free(result->sources.items);
    SB_EACH (line, result->idle_by_line) {
        free(line->causes.items);
        free(line->inner_lines.items);
    }
    free(result->idle_by_line.items);
    SB_EACH (gap, result->longest_gaps)
        free(gap->stretches.items);
    free(result->longest_gaps.items);
    free(result->away.items);
    free(result->notes.items);
    free(result->allocations.items);
    sb_string_pool_clear(&result->strings);
    if (result->symbols)
        sb_symbols_close(result->symbols);
    free(result);
}

uint64_t sb_awaited_ns(const struct sb_stall *stall)
{
    uint64_t ns = 0;
    for (enum sb_cause_kind kind = 0; sb_cause_is_awaited(kind); kind++)
        ns += stall->by_kind_ns[kind];
    return ns;
}

const struct sb_finding *sb_saving_at_same_call(const struct sb_result *result,
                                                const struct sb_finding *finding)
{
    SB_EACH (other, result->findings)
        if (other != finding && !other->innocent && finding->site &&
            (other->site == finding->site || other->second_site == finding->site) &&
            other->saving_ns > finding->stake_ns / LEAST_SAVING_ONE_IN)
            return other;
    return NULL;
}

int sb_compare_processes(const struct sb_process *left, const struct sb_process *right)
{
    if (left->rank != right->rank)
        return sb_order((uint32_t)left->rank, (uint32_t)right->rank);
    int order = strcmp(left->host ? left->host : "", right->host ? right->host : "");
    if (order)
        return order;
    return left->pid != right->pid ? sb_order(left->pid, right->pid)
                                   : sb_order(left->start_ns, right->start_ns);
}

const struct sb_finding *sb_leading_finding(const struct sb_result *result)
{
    const struct sb_finding *leader = NULL;
    SB_EACH (finding, result->findings)
        if (finding->leads && (!leader || finding->stake_ns > leader->stake_ns))
            leader = finding;
    return leader;
}

bool sb_has_unfinished(const struct sb_result *result)
{
    bool any = result->waiting.count || result->faults.count;
    SB_EACH (missing, result->missing)
        any |= !missing->finished;
    SB_EACH (running, result->running)
        any |= !result->processes.items[running->process].ended;
    return any;
}
