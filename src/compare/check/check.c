#include "compare/check/check.h"

#include "compare/blocking.h"
#include "compare/match.h"
#include "compare/step_changes.h"
#include "report/text/text.h"
#include "result/call_table.h"
#include "result/extra_phrases.h"
#include "support/times.h"
#include "support/utf8.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct checker {
    struct sb_criteria *criteria;
    struct sb_text text;
    char *folder; /* the current one; NULL if it is unknown */
    FILE *out;
    size_t violations;
};

/* Editors and CI annotations want a path from the checkout's root. */
static const char *from_here(const struct checker *checker, const char *path)
{
    size_t bytes = checker->folder ? strlen(checker->folder) : 0;
    bool is_inside = bytes && strncmp(path, checker->folder, bytes) == 0 && path[bytes] == '/';
    return is_inside ? path + bytes + 1 : path;
}

static void violate(struct checker *checker, const struct sb_site *site, const char *rule,
                    const char *message)
{
    char *label = sb_file_label(site);
    char *line =
        sb_printable(SB_PHRASE(&checker->text, "%s:%" PRIu32 ": %s [%s]", from_here(checker, label),
                               site ? site->line : 0, message, rule));
    fprintf(checker->out, "%s\n", line);
    checker->violations++;
    free(line);
    free(label);
}

static bool is_allowed(struct checker *checker, const struct sb_site *site, sb_rule_set rule)
{
    return sb_allows(&checker->criteria->allowed, site, rule);
}

/* "cudaMemcpy in step() took 2.22 s in 10 calls, 99% of it waiting for kernel move_bodies" */
static const char *entry_phrase(struct sb_text *text, const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    const char *function = stall->site->function;
    const char *phrase = SB_PHRASE(
        text, "%s%s%s took %s in %s call%s", sb_call_phrase(stall->call, stall->via),
        function ? " in " : "", function ? sb_function_phrase(&text->phrases, function) : "",
        sb_duration(entry->ns).text, sb_number(entry->count).text, sb_plural(entry->count));
    const struct sb_cause *cause = sb_main_awaited(entry);
    if (!cause)
        return phrase;
    return SB_PHRASE(text, "%s, %s of it waiting for %s", phrase,
                     sb_percent(cause->ns, entry->ns).text,
                     sb_cause_phrase(&text->phrases, &cause->key));
}

/* Why the result may lack some of the program's stalls, or NULL. */
static const char *why_incomplete(struct sb_text *text)
{
    const struct sb_result *result = text->result;
    if (result->faults.count)
        return "the GPU reported a fault, and ran no work after it";
    SB_EACH (note, result->notes) {
        if (strcmp(note->id, "empty-process") == 0)
            return "a process left no record";
        if (strcmp(note->id, "damaged-process") == 0)
            return "a process's files are damaged";
        if (strcmp(note->id, "detail-dropped") == 0)
            return "the recording no longer has the start of the run in detail";
        if (strcmp(note->id, "range-rolled-up") == 0)
            return "the saved report does not tell the range apart in all its calls";
    }
    SB_EACH (process, result->processes)
        if (!process->complete)
            return SB_PHRASE(text, "%s did not run to its end, or part of its recording is lost",
                             sb_process_phrase(&text->phrases, text->result,
                                               (size_t)(process - result->processes.items)));
    return NULL;
}

static void check_completeness(struct checker *checker)
{
    const char *why = why_incomplete(&checker->text);
    if (why && !checker->criteria->allow_incomplete)
        violate(checker, NULL, "incomplete",
                SB_PHRASE(&checker->text,
                          "%s, so stalls may be missing; --allow-incomplete accepts that", why));
}

/* A violation is one line that ends in its rule, from which no command could be pasted. */
static const char *fix_phrase(struct sb_text *text, const struct sb_finding *finding)
{
    const char *command = finding->command ? strstr(finding->fix, finding->command) : NULL;
    if (!command)
        return finding->fix;
    return SB_PHRASE(text, "%.*sthe command that 'stallblame report --all' gives.",
                     (int)(command - finding->fix), finding->fix);
}

static void check_findings(struct checker *checker)
{
    SB_EACH (finding, checker->text.result->findings) {
        sb_rule_set rule = sb_rule_named(finding->rule, strlen(finding->rule));
        if (rule & checker->criteria->rules & ~SB_CRITERIA && !finding->innocent &&
            !is_allowed(checker, finding->site, rule))
            violate(checker, finding->site, finding->rule,
                    SB_PHRASE(&checker->text, "%s%s%s", finding->evidence,
                              *finding->evidence ? " " : "", fix_phrase(&checker->text, finding)));
    }
}

static void check_baseline(struct checker *checker)
{
    struct sb_text *text = &checker->text;
    struct sb_sides sides = sb_match_places(checker->criteria->baseline, text->result);
    SB_EACH (place, sides.after.places) {
        const struct sb_stall *stall = sb_new_blocking_stall(place);
        if (stall && !is_allowed(checker, stall->site, SB_RULE_NEW_SYNC))
            violate(checker, stall->site, sb_rule_name(SB_RULE_NEW_SYNC),
                    SB_PHRASE(text, "a blocking %s that the baseline lacks: %s",
                              stall->via ? stall->call : "call", entry_phrase(text, place->entry)));
    }
    sb_sides_free(&sides);
}

uint64_t sb_summed_run_ns(const struct sb_result *result)
{
    uint64_t ns = 0;
    SB_EACH (process, result->processes)
        ns += sb_run_ns(process);
    return ns;
}

/* Returns how the time exceeds the limit, or NULL if it does not. */
static const char *excess_of(struct sb_text *text, uint64_t ns, const struct sb_limit *limit,
                             const char *whose, uint64_t whole_ns)
{
    if (!limit->is_percent)
        return ns > limit->ns ? SB_PHRASE(text, "over the limit of %s", sb_duration(limit->ns).text)
                              : NULL;
    if (100 * (double)ns <= limit->percent * (double)whole_ns)
        return NULL;
    return SB_PHRASE(text, "%s of %s %s, over the limit of %g%%", sb_percent(ns, whole_ns).text,
                     whose, sb_duration(whole_ns).text, limit->percent);
}

static const char *excess(struct sb_text *text, uint64_t ns, const struct sb_limit *limit)
{
    return excess_of(text, ns, limit, "the run's",
                     limit->is_percent ? sb_summed_run_ns(text->result) : 0);
}

static const char *waiting_phrase(struct sb_text *text, const struct sb_waiting *waiting)
{
    return SB_PHRASE(text, "%s had not returned after %s",
                     sb_call_phrase(waiting->call, waiting->via),
                     sb_duration(waiting->for_ns).text);
}

/* A call that never returned is in no stall. A polling loop may have been left without a trace. */
static bool counts(struct checker *checker, const struct sb_waiting *waiting, sb_rule_set rule)
{
    return !waiting->polling && !is_allowed(checker, waiting->site, rule);
}

static void check_each_stall(struct checker *checker)
{
    struct sb_text *text = &checker->text;
    SB_EACH (entry, text->entries.list) {
        const struct sb_stall *stall = entry->largest;
        const char *over = excess(text, entry->ns, &checker->criteria->max_stall);
        if (over && !stall->background && !is_allowed(checker, stall->site, SB_RULE_MAX_STALL))
            violate(checker, stall->site, sb_rule_name(SB_RULE_MAX_STALL),
                    SB_PHRASE(text, "%s: %s", entry_phrase(text, entry), over));
    }
    SB_EACH (waiting, text->result->waiting) {
        const char *over = excess(text, waiting->for_ns, &checker->criteria->max_stall);
        if (over && counts(checker, waiting, SB_RULE_MAX_STALL))
            violate(checker, waiting->site, sb_rule_name(SB_RULE_MAX_STALL),
                    SB_PHRASE(text, "%s: %s", waiting_phrase(text, waiting), over));
    }
}

static void check_budget(struct checker *checker)
{
    struct sb_text *text = &checker->text;
    const struct sb_entry *largest = NULL;
    uint64_t ns = 0;
    SB_EACH (entry, text->entries.list) {
        if (entry->largest->background || is_allowed(checker, entry->largest->site, SB_RULE_BUDGET))
            continue;
        largest = largest ? largest : entry;
        ns += entry->ns;
    }
    const struct sb_waiting *longest = NULL;
    SB_EACH (waiting, text->result->waiting) {
        if (!counts(checker, waiting, SB_RULE_BUDGET))
            continue;
        ns += waiting->for_ns;
        if (waiting->for_ns > (longest ? longest->for_ns : largest ? largest->ns : 0))
            longest = waiting;
    }
    const char *over = excess(text, ns, &checker->criteria->budget);
    if (over && (largest || longest))
        violate(checker, longest ? longest->site : largest->largest->site,
                sb_rule_name(SB_RULE_BUDGET),
                SB_PHRASE(text, "stalls add up to %s, %s; the largest is here: %s",
                          sb_duration(ns).text, over,
                          longest ? waiting_phrase(text, longest) : entry_phrase(text, largest)));
}

const char *sb_why_idle_is_unknown(const struct sb_result *result,
                                   const struct sb_criteria *criteria)
{
    struct sb_account sum;
    if (!sb_sum_accounts(result, &sum))
        return "the report does not say how long the GPU was idle; check its recording, or save it "
               "again with the options that you check with";
    SB_EACH (entry, criteria->allowed.entries)
        if (!result->has_idle_by_line && entry->rules & SB_RULE_IDLE_BUDGET)
            return "the run has no samples of the host, so the allow-list cannot be applied to its "
                   "idle time; record it again";
    return NULL;
}

/* Either the line itself, or the one at which its activity began. */
static bool allows_idle(struct checker *checker, const struct sb_idle_line *line)
{
    bool allowed = is_allowed(checker, line->site, SB_RULE_IDLE_BUDGET);
    return (line->outer && is_allowed(checker, line->outer, SB_RULE_IDLE_BUDGET)) || allowed;
}

static void check_idle_budget(struct checker *checker)
{
    struct sb_text *text = &checker->text;
    struct sb_account sum;
    sb_sum_accounts(text->result, &sum);
    uint64_t ns = sum.gpu_idle_ns;
    struct sb_result counted = {0};
    SB_EACH (line, text->result->idle_by_line) {
        if (allows_idle(checker, line))
            ns = sb_minus_or_zero(ns, line->total_ns);
        else
            *SB_APPEND(counted.idle_by_line) = *line;
    }
    struct sb_idle_entries entries = sb_make_idle_entries(&counted);
    const struct sb_idle_entry *largest = entries.list.count ? entries.list.items : NULL;
    const char *over = excess_of(text, ns, &checker->criteria->idle_budget, "its",
                                 sum.gpu_busy_ns + sum.gpu_idle_ns);
    const char *where = largest ? SB_PHRASE(text, "; the largest part is here: %s %s",
                                            sb_duration(largest->ns).text,
                                            sb_idle_entry_phrase(&text->phrases, largest))
                                : "";
    if (over)
        violate(
            checker, largest ? largest->site : NULL, sb_rule_name(SB_RULE_IDLE_BUDGET),
            SB_PHRASE(text, "the GPU was idle for %s, %s%s", sb_duration(ns).text, over, where));
    sb_idle_entries_free(&entries);
    free(counted.idle_by_line.items);
}

const char *sb_why_steps_are_unknown(const struct sb_result *result)
{
    if (!result->steps)
        return "no steps were found. Name the range or the line that begins each with --step; a "
               "saved report must have been made with the options that you check with";
    return sb_has_steady_steps(result) ? NULL : "all steps are warm-up; let the program run longer";
}

/* The sum of the parts that are too small to list has no site. */
static const struct sb_extra_cause *largest_part(const sb_step_causes *parts)
{
    return parts->count && parts->items->site ? parts->items : NULL;
}

static void check_step(struct checker *checker, sb_rule_set rule, uint64_t ns, uint64_t limit_ns)
{
    if (!(checker->criteria->rules & rule) || ns <= limit_ns)
        return;
    struct sb_text *text = &checker->text;
    const struct sb_steps *steps = text->result->steps;
    /* Slow steps are to blame only if they reach down to the percentile, and the rest would pass.
     */
    uint64_t steady = steps->count - steps->warmup_count;
    const struct sb_slow_group *group = NULL;
    if (rule == SB_RULE_P99_STEP && steps->median_ns <= limit_ns &&
        steps->slow_count >= steady / 100)
        SB_EACH (each, steps->slow_groups)
            if (each->max_ns > limit_ns && (!group || each->count > group->count))
                group = each;
    const struct sb_extra_cause *part = largest_part(group ? &group->causes : &steps->typical);
    const char *why = "";
    if (part && group)
        why = SB_PHRASE(text, "; %s slow step%s lost %s here: %s", sb_number(group->count).text,
                        sb_plural(group->count), sb_duration(part->ns).text,
                        sb_extra_cause_phrase(&text->phrases, part));
    else if (part)
        why = SB_PHRASE(text, "; a typical step's largest part is here: %s for %s",
                        sb_duration(part->ns).text, sb_extra_cause_phrase(&text->phrases, part));
    violate(checker, part ? part->site : steps->site, sb_rule_name(rule),
            SB_PHRASE(text, "the %s of %s steady step%s is %s, over the limit of %s%s",
                      rule == SB_RULE_P99_STEP ? "99th percentile" : "median",
                      sb_number(steady).text, sb_plural(steady), sb_duration(ns).text,
                      sb_duration(limit_ns).text, why));
}

size_t sb_check(const struct sb_result *result, struct sb_criteria *criteria, FILE *out)
{
    struct checker checker = {
        .criteria = criteria,
        .text = {.result = result, .entries = sb_make_entries(result, false)},
        .folder = get_current_dir_name(),
        .out = out,
    };
    check_completeness(&checker);
    check_findings(&checker);
    if (criteria->rules & SB_RULE_NEW_SYNC)
        check_baseline(&checker);
    if (criteria->rules & SB_RULE_MAX_STALL)
        check_each_stall(&checker);
    if (criteria->rules & SB_RULE_BUDGET)
        check_budget(&checker);
    if (criteria->rules & SB_RULE_IDLE_BUDGET)
        check_idle_budget(&checker);
    if (result->steps) {
        check_step(&checker, SB_RULE_MEDIAN_STEP, result->steps->median_ns,
                   criteria->median_step_ns);
        check_step(&checker, SB_RULE_P99_STEP, result->steps->p99_ns, criteria->p99_step_ns);
    }
    free(checker.folder);
    sb_text_free(&checker.text);
    return checker.violations;
}

bool sb_used_the_gpu(const struct sb_result *result)
{
    SB_EACH (process, result->processes)
        SB_EACH (device, process->devices)
            if (device->operations)
                return true;
    SB_EACH (stall, result->stalls) {
        bool is_work = sb_call_traits(stall->call) &
                       (SB_TRAIT_LAUNCHES | SB_TRAIT_COPIES | SB_TRAIT_SYNCHRONIZES);
        if (stall->failed < stall->count && (is_work || stall->by_kind_ns[SB_CAUSE_KERNEL]))
            return true;
    }
    return false;
}
