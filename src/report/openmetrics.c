/* Metrics for Prometheus. They are all gauges, which read the same as OpenMetrics and in the older
 * text format that the textfile collector takes. Every label but `run` has a fixed set of values,
 * so a rank is a value and never a label. docs/reference/metrics.md lists them. */
#include "report/idle_phrases.h"
#include "report/report.h"
#include "support/times.h"
#include "support/utf8.h"

#include <inttypes.h>
#include <stdlib.h>

struct metrics {
    FILE *out;
    const char *run;
    const char *name; /* of the family that is being written */
};

static void begin(struct metrics *metrics, const char *name, const char *help)
{
    metrics->name = name;
    fprintf(metrics->out, "# HELP stallblame_%s %s\n# TYPE stallblame_%s gauge\n", name, help,
            name);
}

static void write_escaped(FILE *out, const char *text)
{
    char *printable = sb_printable(text);
    for (const char *next = printable; *next; next++) {
        if (*next == '"' || *next == '\\')
            fputc('\\', out);
        fputc(*next, out);
    }
    free(printable);
}

/* `label` may be NULL. */
static void write_series(const struct metrics *metrics, const char *label, const char *value)
{
    FILE *out = metrics->out;
    fprintf(out, "stallblame_%s", metrics->name);
    if (metrics->run) {
        fputs("{run=\"", out);
        write_escaped(out, metrics->run);
        fputc('"', out);
    }
    if (label)
        fprintf(out, "%c%s=\"%s\"", metrics->run ? ',' : '{', label, value);
    fputs(metrics->run || label ? "} " : " ", out);
}

static void write_seconds(const struct metrics *metrics, const char *label, const char *value,
                          uint64_t ns)
{
    write_series(metrics, label, value);
    fprintf(metrics->out, "%" PRIu64 ".%09" PRIu64 "\n", (uint64_t)(ns / SB_SECOND),
            (uint64_t)(ns % SB_SECOND));
}

static void seconds(struct metrics *metrics, const char *name, const char *help, uint64_t ns)
{
    begin(metrics, name, help);
    write_seconds(metrics, NULL, NULL, ns);
}

static void number(struct metrics *metrics, const char *name, const char *help, uint64_t value)
{
    begin(metrics, name, help);
    write_series(metrics, NULL, NULL);
    fprintf(metrics->out, "%" PRIu64 "\n", value);
}

static void write_account(struct metrics *metrics, const struct sb_result *result)
{
    uint64_t window_ns = 0;
    SB_EACH (process, result->processes)
        window_ns = sb_max(window_ns, process->covered_ns);
    seconds(metrics, "window_seconds", "The time that these metrics cover.", window_ns);
    struct sb_account sum;
    if (!sb_sum_accounts(result, &sum))
        return;
    struct sb_account_part parts[SB_ACCOUNT_PARTS];
    sb_split_account(&sum, parts);
    begin(metrics, "account_seconds", "Where the time went, summed over processes.");
    for (size_t i = 0; i < SB_ACCOUNT_PARTS; i++)
        write_seconds(metrics, "part", parts[i].id, parts[i].ns);
}

static void write_idle(struct metrics *metrics, const struct sb_result *result)
{
    if (!result->has_idle_by_line)
        return;
    uint64_t by_kind_ns[SB_HOST_KIND_COUNT] = {0};
    uint64_t by_activity_ns[SB_HOST_ACTIVITY_COUNT] = {0};
    SB_EACH (line, result->idle_by_line) {
        by_activity_ns[line->activity] += line->total_ns;
        SB_EACH (cause, line->causes)
            by_kind_ns[cause->kind] += cause->ns;
    }
    begin(metrics, "gpu_idle_seconds", "The GPU's idle time, by what the host did.");
    for (enum sb_host_kind kind = 0; kind < SB_HOST_KIND_COUNT; kind++)
        write_seconds(metrics, "cause", sb_host_kind_name(kind), by_kind_ns[kind]);
    begin(metrics, "gpu_idle_activity_seconds", "The same time, by what that work was for.");
    for (enum sb_host_activity activity = 0; activity < SB_HOST_ACTIVITY_COUNT; activity++)
        write_seconds(metrics, "activity", activity ? sb_host_activity_name(activity) : "other",
                      by_activity_ns[activity]);
}

static void write_stalls(struct metrics *metrics, const struct sb_result *result)
{
    begin(metrics, "stall_seconds", "Time in CUDA calls, summed over threads and processes.");
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++) {
        uint64_t ns = 0;
        SB_EACH (stall, result->stalls)
            ns += stall->background ? 0 : stall->by_kind_ns[kind];
        write_seconds(metrics, "cause", sb_cause_kind_name(kind), ns);
    }
}

static void write_steps(struct metrics *metrics, const struct sb_steps *steps)
{
    if (!steps || steps->count <= steps->warmup_count)
        return;
    number(metrics, "steps", "Steps after warm-up.", steps->count - steps->warmup_count);
    number(metrics, "slow_steps", "Those of them that were slow.", steps->slow_count);
    seconds(metrics, "slow_step_extra_seconds", "What they took beyond a typical step, in all.",
            steps->slow_extra_ns);
    seconds(metrics, "step_median_seconds", "The median step.", steps->median_ns);
    seconds(metrics, "step_p99_seconds", "The 99th percentile of the steps.", steps->p99_ns);
    seconds(metrics, "step_last_seconds", "The latest whole step.", steps->last_ns);
}

static void write_stragglers(struct metrics *metrics, const struct sb_result *result)
{
    const struct sb_straggler *worst = result->stragglers.count ? result->stragglers.items : NULL;
    number(metrics, "stragglers", "Ranks that held the job up.", result->stragglers.count);
    seconds(metrics, "straggler_cost_seconds", "What the worst of them cost the job.",
            worst ? worst->cost_ns : 0);
    if (worst && worst->rank >= 0)
        number(metrics, "straggler_rank", "Which rank that is.", (uint64_t)worst->rank);
}

static void write_missing(struct metrics *metrics, const struct sb_result *result)
{
    const struct sb_missing *longest = NULL;
    uint64_t mismatches = 0;
    SB_EACH (missing, result->missing) {
        mismatches += missing->mismatch.count > 0;
        if (!missing->finished && (!longest || missing->for_ns > longest->for_ns))
            longest = missing;
    }
    seconds(metrics, "open_collective_seconds",
            "The longest wait so far in a collective that some rank has not entered alike.",
            longest ? longest->for_ns : 0);
    number(metrics, "absent_ranks", "Ranks that have not entered it.",
           longest ? longest->absent.count : 0);
    if (longest && longest->absent.count && longest->absent.items->rank >= 0)
        number(metrics, "absent_rank", "The first of them.", (uint64_t)longest->absent.items->rank);
    number(metrics, "mismatched_collectives", "Collectives that ranks entered in unlike ways.",
           mismatches);
}

static void write_hangs(struct metrics *metrics, const struct sb_result *result)
{
    uint64_t call_ns = 0, away_ns = 0;
    SB_EACH (waiting, result->waiting)
        call_ns = sb_max(call_ns, waiting->polling ? 0 : waiting->for_ns);
    SB_EACH (away, result->away)
        away_ns = sb_max(away_ns, away->for_ns);
    seconds(metrics, "open_call_seconds", "The longest CUDA call that has not returned.", call_ns);
    seconds(metrics, "outside_cuda_seconds",
            "The longest that a thread has now stayed outside CUDA, with its GPU idle.", away_ns);
    number(metrics, "gpu_faults", "Processes whose GPU reported a fault.", result->faults.count);
}

void sb_report_openmetrics(const struct sb_result *result, const struct sb_report_options *options,
                           FILE *out)
{
    struct metrics metrics = {.out = out, .run = options->run_label};
    if (options->written_unix_ns)
        seconds(&metrics, "written_timestamp_seconds", "When this file was written.",
                options->written_unix_ns);
    number(&metrics, "processes", "Processes that these metrics cover.",
           result ? result->processes.count : 0);
    if (result) {
        write_account(&metrics, result);
        write_idle(&metrics, result);
        write_stalls(&metrics, result);
        write_steps(&metrics, result->steps);
        write_stragglers(&metrics, result);
        write_missing(&metrics, result);
        write_hangs(&metrics, result);
    }
    fputs("# EOF\n", out);
}
