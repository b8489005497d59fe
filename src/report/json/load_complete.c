#include "analysis/findings/ncu_command.h"
#include "analysis/verdict/verdict.h"
#include "command_line/secrets.h"
#include "report/json/load.h"
#include "support/times.h"

#include <errno.h>
#include <string.h>

static void complete_processes(struct sb_result *result)
{
    if (!result->processes.count)
        SB_APPEND(result->processes)->rank = -1;
    const char *unknown = sb_intern(&result->strings, "");
    bool waits_outside_cuda = false;
    SB_EACH (note, result->notes)
        waits_outside_cuda |= note->id && strcmp(note->id, "waits-unseen") == 0;
    SB_EACH (process, result->processes) {
        process->waits_outside_cuda = waits_outside_cuda;
        process->host = process->host ? process->host : unknown;
        /* An older release's report has the secrets still in it. */
        char *command = sb_hide_in_joined(process->command ? process->command : unknown);
        process->command = sb_intern_and_free(&result->strings, sb_allocated(command));
    }
}

static bool points_at_causes(const sb_rollups *rollups, const struct sb_stall *stall)
{
    SB_EACH (rollup, *rollups)
        if (rollup->largest_cause >= stall->causes.count)
            return false;
    return true;
}

/* Returns what is wrong with it, or NULL. */
static const char *complete_stall(struct sb_stall *stall)
{
    uint64_t rest_ns = stall->total_ns;
    memset(stall->by_kind_ns, 0, sizeof stall->by_kind_ns);
    stall->count = sb_max(stall->count, 1);
    SB_EACH (cause, stall->causes) {
        if (cause->ns > rest_ns)
            return "has causes that add up to more than its total_ns";
        rest_ns -= cause->ns;
        stall->by_kind_ns[cause->key.kind] += cause->ns;
    }
    if (!points_at_causes(&stall->by_line, stall) || !points_at_causes(&stall->by_kernel, stall) ||
        !points_at_causes(&stall->by_range, stall))
        return "has a largest_cause that is not an index into its causes";
    if (rest_ns) {
        *SB_APPEND(stall->causes) =
            (struct sb_cause){.key.kind = SB_CAUSE_UNEXPLAINED, .ns = rest_ns, .count = 1};
        stall->by_kind_ns[SB_CAUSE_UNEXPLAINED] += rest_ns;
    }
    if (!stall->max_ns)
        stall->max_ns = stall->median_ns = stall->p99_ns = stall->total_ns / stall->count;
    return NULL;
}

/* As complete_stall. */
static const char *complete_idle_line(struct sb_idle_line *line)
{
    uint64_t rest_ns = line->total_ns;
    line->gaps = sb_max(line->gaps, 1);
    line->process_count = sb_max(line->process_count, 1);
    SB_EACH (cause, line->causes) {
        if (cause->ns > rest_ns)
            return "has causes that add up to more than its total_ns";
        rest_ns -= cause->ns;
    }
    if (rest_ns || !line->causes.count)
        *SB_APPEND(line->causes) = (struct sb_idle_cause){.kind = SB_HOST_UNKNOWN, .ns = rest_ns};
    return NULL;
}

static void complete_finding(struct sb_result *result, struct sb_finding *finding)
{
    finding->evidence = finding->evidence ? finding->evidence : sb_intern(&result->strings, "");
    finding->fix = finding->fix ? finding->fix : sb_intern(&result->strings, "");
    sb_renew_ncu_command(result, finding);
    finding->process_count = sb_max(finding->process_count, 1);
    if (!finding->saving_high_ns)
        finding->saving_low_ns = finding->saving_high_ns = finding->saving_ns;
}

/* Where a report says nothing of threads, all its stalls count as one thread's. */
static void assume_one_thread(struct sb_result *result)
{
    SB_EACH (process, result->processes)
        if (process->threads.count || process->covered_ns)
            return;
    SB_EACH (process, result->processes)
        process->covered_ns = process->wall_ns;
    struct sb_process *process = result->processes.items;
    struct sb_thread_totals thread = {.tid = process->pid, .main = true};
    SB_EACH (stall, result->stalls) {
        if (stall->threads.count)
            continue;
        *SB_APPEND(stall->threads) =
            (struct sb_stall_thread){0, thread.tid, stall->count, stall->total_ns};
        thread.calls += stall->count;
        thread.total_ns += stall->total_ns;
        for (size_t kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
            thread.by_kind_ns[kind] += stall->by_kind_ns[kind];
    }
    if (thread.calls)
        *SB_APPEND(process->threads) = thread;
}

int sb_json_complete(struct sb_result *result, const char *path, struct sb_error *error)
{
    const struct sb_site *nowhere = sb_symbols_site(result->symbols, (struct sb_site){0});
    uint64_t room_ns = INT64_MAX;
    complete_processes(result);
    SB_EACH (stall, result->stalls) {
        const char *problem = stall->total_ns > room_ns ? "takes the total time past 292 years"
                                                        : complete_stall(stall);
        if (problem)
            return sb_fail(error, EINVAL, "%s: .stalls[%td] %s", path, stall - result->stalls.items,
                           problem);
        room_ns -= stall->total_ns;
        stall->site = stall->site ? stall->site : nowhere;
    }
    room_ns = INT64_MAX;
    SB_EACH (line, result->idle_by_line) {
        const char *problem = line->total_ns > room_ns ? "takes the total time past 292 years"
                                                       : complete_idle_line(line);
        if (problem)
            return sb_fail(error, EINVAL, "%s: .idle_by_line[%td] %s", path,
                           line - result->idle_by_line.items, problem);
        room_ns -= line->total_ns;
    }
    SB_EACH (waiting, result->waiting)
        waiting->site = waiting->site ? waiting->site : nowhere;
    SB_EACH (finding, result->findings)
        complete_finding(result, finding);
    assume_one_thread(result);
    sb_decide_verdict(result);
    return 0;
}
