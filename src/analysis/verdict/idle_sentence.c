#include "analysis/verdict/idle_sentence.h"

#include "support/index.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_RECURRING_GAPS 3
#define NOTICEABLE_ONE_IN 10
#define SLOW_STEPS_MATTER_ONE_IN 4

struct group {
    struct sb_idle_culprit culprit;
    uint64_t largest_ns;
    uint64_t by_kind_ns[SB_HOST_KIND_COUNT];
};

struct groups {
    struct sb_index index;
    SB_LIST(struct group) list;
};

static bool is_paid_once(enum sb_host_activity activity)
{
    return activity == SB_HOST_ACTIVITY_IMPORT || activity == SB_HOST_ACTIVITY_COMPILING;
}

static const struct sb_site *site_to_change(const struct sb_idle_line *line)
{
    return line->activity && line->outer ? line->outer : line->site;
}

static void add_cause(struct groups *groups, const struct sb_idle_line *line,
                      const struct sb_idle_cause *cause)
{
    bool is_anywhere =
        !is_paid_once(line->activity) && (cause->kind == SB_HOST_GIL || cause->kind == SB_HOST_GC ||
                                          cause->kind == SB_HOST_DESCHEDULED);
    const struct sb_site *site = site_to_change(line);
    if (is_anywhere)
        site = cause->site ? cause->site : line->site;
    struct group *group =
        SB_ITEM_FOR(&groups->index,
                    is_anywhere ? SB_KEY(0, 0, cause->kind) : SB_KEY(SB_WORD(site), line->activity),
                    groups->list);
    struct sb_idle_culprit *culprit = &group->culprit;
    if (cause->ns >= group->largest_ns) {
        group->largest_ns = cause->ns;
        culprit->line = line;
        culprit->site = site;
    }
    culprit->activity = is_anywhere ? SB_HOST_ACTIVITY_NONE : line->activity;
    culprit->is_anywhere = is_anywhere;
    culprit->ns += cause->ns;
    uint64_t gaps = line->gaps / sb_max(line->process_count, 1);
    culprit->gaps = is_anywhere ? culprit->gaps + gaps : sb_max(culprit->gaps, gaps);
    group->by_kind_ns[cause->kind] += cause->ns;
    if (group->by_kind_ns[cause->kind] > group->by_kind_ns[culprit->kind])
        culprit->kind = cause->kind;
}

/* The rule saw the order of events, and tells compiling again from a first time. Where all calls
 * lie under one line it cannot, but what comes in the steady steps is no first time either. */
static uint64_t recompiling_ns(const struct sb_result *result, const struct sb_site *site)
{
    SB_EACH (finding, result->findings)
        if (finding->site == site && strcmp(finding->rule, "recompile") == 0)
            return finding->stake_ns * finding->process_count;
    uint64_t ns = 0;
    SB_EACH (line, result->idle_by_line) {
        if (line->activity != SB_HOST_ACTIVITY_COMPILING || site_to_change(line) != site)
            continue;
        SB_EACH (cause, line->causes)
            ns += cause->steady_ns;
    }
    return sb_steady_state_of(result).count ? ns : 0;
}

static void keep_larger(struct sb_idle_culprit *kept, struct sb_idle_culprit other)
{
    if (other.ns > kept->ns)
        *kept = other;
}

static void weigh(struct sb_idle_balance *balance, const struct sb_result *result,
                  struct sb_idle_culprit culprit)
{
    bool recurs = culprit.gaps >= LEAST_RECURRING_GAPS;
    if (is_paid_once(culprit.activity) && !balance->steady.count) {
        struct sb_idle_culprit once = culprit;
        recurs = culprit.activity == SB_HOST_ACTIVITY_COMPILING;
        culprit.ns = recurs ? sb_min(culprit.ns, recompiling_ns(result, culprit.site)) : 0;
        once.ns -= culprit.ns;
        balance->once_ns += once.ns;
        keep_larger(&balance->once, once);
    }
    *(recurs ? &balance->recurring_ns : &balance->rare_ns) += culprit.ns;
    keep_larger(recurs ? &balance->recurring : &balance->rare, culprit);
}

struct sb_idle_balance sb_weigh_idle(const struct sb_result *result, struct sb_steady_state steady)
{
    struct sb_idle_balance balance = {.steady = steady};
    if (!result->has_idle_by_line)
        return balance;
    struct groups groups = {0};
    SB_EACH (line, result->idle_by_line)
        SB_EACH (cause, line->causes)
            if (cause->kind != SB_HOST_DRIVER)
                add_cause(&groups, line, cause);
    SB_EACH (group, groups.list)
        weigh(&balance, result, group->culprit);
    free(groups.list.items);
    sb_index_clear(&groups.index);

    uint64_t busy_ns = 0;
    SB_EACH (process, result->processes) {
        if (!process->account || !(process->account->gpu_busy_ns + process->account->gpu_idle_ns))
            continue;
        balance.run_ns += process->covered_ns;
        balance.idle_ns += process->account->gpu_idle_ns;
        busy_ns += process->account->gpu_busy_ns;
    }
    balance.idle_ns =
        steady.count ? steady.gpu_idle_ns : sb_minus_or_zero(balance.idle_ns, balance.once_ns);
    balance.working_ns = steady.count ? steady.ns : busy_ns + balance.idle_ns;
    return balance.run_ns ? balance : (struct sb_idle_balance){0};
}

static const char *place_of(struct sb_draft *draft, const struct sb_idle_culprit *culprit)
{
    const char *at = sb_at(draft->pool, culprit->site);
    if (culprit->line->after && culprit->site == culprit->line->site)
        return sb_intern_format(draft->pool, "between the call %s and the call %s",
                                sb_at(draft->pool, culprit->line->after), at);
    return at;
}

/* Only PyTorch's loader has that name. */
static bool is_dataloader(const struct sb_result *result, const struct sb_idle_culprit *culprit)
{
    SB_EACH (finding, result->findings)
        if (finding->site == culprit->site && strcmp(finding->rule, "input-bound") == 0)
            return strstr(finding->evidence, "DataLoader");
    return culprit->line->via && strstr(culprit->line->via, "DataLoader");
}

static void say_activity(struct sb_draft *draft, const struct sb_idle_culprit *culprit)
{
    static const char *const nouns[SB_HOST_ACTIVITY_COUNT] = {
        [SB_HOST_ACTIVITY_DATA_LOADING] = "data loading",
        [SB_HOST_ACTIVITY_COMPILING] = "compiling again",
        [SB_HOST_ACTIVITY_IMPORT] = "imports",
        [SB_HOST_ACTIVITY_CHECKPOINT] = "checkpoints",
        [SB_HOST_ACTIVITY_COMMUNICATION] = "communication",
    };
    sb_draft_say(draft, "for ");
    sb_draft_accuse(draft, "%s %s",
                    is_dataloader(draft->result, culprit) ? "the DataLoader"
                                                          : nouns[culprit->activity],
                    place_of(draft, culprit));
}

static void say_interruption(struct sb_draft *draft, const struct sb_idle_culprit *culprit)
{
    const char *place = place_of(draft, culprit);
    bool knows_holder = false;
    SB_EACH (cause, culprit->line->causes)
        knows_holder |= cause->kind == SB_HOST_GIL && cause->site == culprit->site;
    sb_draft_say(draft, "for ");
    if (culprit->kind == SB_HOST_GIL && knows_holder) {
        sb_draft_accuse(draft, "the GIL, held %s", place);
        return;
    }
    sb_draft_accuse(draft, culprit->kind == SB_HOST_GIL  ? "the GIL"
                           : culprit->kind == SB_HOST_GC ? "garbage collection"
                                                         : "a free core");
    sb_draft_say(draft, ", chiefly %s", place);
}

static void say_line(struct sb_draft *draft, const struct sb_idle_culprit *culprit)
{
    static const char *const doings[SB_HOST_KIND_COUNT] = {
        [SB_HOST_COMPUTE] = "computing ",
        [SB_HOST_SLEEP] = "asleep ",
        [SB_HOST_IO] = "in I/O ",
        [SB_HOST_LOCK] = "waiting for another thread or process ",
    };
    const char *via = culprit->line->after ? NULL : culprit->line->via;
    if (via) {
        sb_draft_say(draft, "in ");
        sb_draft_accuse(draft, "%s %s", via, place_of(draft, culprit));
    } else {
        sb_draft_accuse(draft, "%s%s", doings[culprit->kind] ? doings[culprit->kind] : "",
                        place_of(draft, culprit));
    }
}

/* Launching is spread over every line of a model, so no one of them is the news. */
static const struct sb_finding *launching_beside(const struct sb_result *result,
                                                 const struct sb_idle_culprit *culprit)
{
    SB_EACH (finding, result->findings) {
        uint64_t ns = finding->saving_ns * finding->process_count;
        bool is_same =
            finding->site == culprit->site && !culprit->activity && !culprit->is_anywhere;
        if (strcmp(finding->rule, "launch-bound") == 0 && ns > culprit->ns / (is_same ? 2 : 1))
            return finding;
    }
    return NULL;
}

/* A line's time as the report lists it, with whatever interrupted it. */
static uint64_t listed_ns(const struct sb_result *result, const struct sb_idle_culprit *culprit)
{
    if (culprit->is_anywhere || is_paid_once(culprit->activity))
        return culprit->ns;
    uint64_t ns = 0;
    SB_EACH (line, result->idle_by_line)
        if (site_to_change(line) == culprit->site && line->activity == culprit->activity)
            ns += line->total_ns;
    return ns;
}

static void say_inner_line(struct sb_draft *draft, const struct sb_site *site,
                           enum sb_host_activity activity)
{
    sb_inner_lines lines = {0};
    uint64_t ns = 0;
    SB_EACH (line, draft->result->idle_by_line) {
        if (site_to_change(line) != site || line->activity != activity)
            continue;
        ns += line->total_ns;
        if (line->site == site)
            sb_add_inner_lines(&lines, &line->inner_lines);
    }
    sb_rank_inner_lines(&lines);
    const char *clause = sb_inner_clause(draft->pool, &lines, ns);
    if (*clause) {
        sb_draft_say(draft, " (%s)", clause);
        draft->inner = lines.items->site;
    }
    free(lines.items);
}

static void say_whose(struct sb_draft *draft, const char *alone, const char *summed)
{
    size_t count = 0;
    bool ranks = true;
    SB_EACH (process, draft->result->processes) {
        bool works =
            process->account && process->account->gpu_busy_ns + process->account->gpu_idle_ns;
        count += works;
        ranks &= !works || process->rank >= 0;
    }
    if (count > 1)
        sb_draft_say(draft, "Summed over %s %s, ", sb_number(count).text,
                     ranks ? "ranks" : "processes");
    sb_draft_say(draft, "%s", count > 1 ? summed : alone);
}

/* The account counts these as idle time, so its figures differ from the verdict's by that much. */
static const char *set_apart(const struct sb_idle_balance *balance)
{
    if (balance->once_ns <= balance->working_ns / NOTICEABLE_ONE_IN)
        return "start-up";
    return balance->once.activity == SB_HOST_ACTIVITY_IMPORT ? "start-up and imports"
                                                             : "start-up and first compiles";
}

/* Where a few slow steps have much of the idle time, it is not that of each. */
static bool is_in_each_step(const struct sb_draft *draft, const struct sb_idle_balance *balance)
{
    if (!balance->steady.count)
        return false;
    const struct sb_steps *steps = draft->result->steps;
    return steps->slow_extra_ns <= steps->gpu_idle_ns / SLOW_STEPS_MATTER_ONE_IN;
}

static const char *whole_of(struct sb_draft *draft, const struct sb_idle_balance *balance)
{
    if (is_in_each_step(draft, balance))
        return "each step";
    struct sb_figure time = sb_duration(balance->working_ns);
    return balance->steady.count
               ? sb_intern_format(draft->pool, "the %s of steady steps", time.text)
               : sb_intern_format(draft->pool, "the %s after %s", time.text, set_apart(balance));
}

static void say_time(struct sb_draft *draft, const struct sb_idle_balance *balance, uint64_t ns)
{
    sb_draft_say(draft, "%s ", sb_duration(ns).text);
    if (is_in_each_step(draft, balance))
        sb_draft_say(draft, "(%s a step) ", sb_duration(ns / balance->steady.count).text);
}

const struct sb_site *sb_say_idle(struct sb_draft *draft, const struct sb_idle_balance *balance,
                                  const struct sb_idle_culprit *culprit)
{
    say_whose(draft, "The", "the");
    sb_draft_say(draft, " GPU waited for the host for %s of %s: ",
                 sb_percent(balance->idle_ns, balance->working_ns).text, whole_of(draft, balance));
    const struct sb_finding *launching = launching_beside(draft->result, culprit);
    if (launching) {
        say_time(draft, balance,
                 sb_min(launching->saving_high_ns * launching->process_count, balance->idle_ns));
        sb_draft_say(draft, "for ");
        sb_draft_accuse(draft, "launches of small kernels");
        sb_draft_say(draft, ", as %s", sb_at(draft->pool, launching->site));
        say_inner_line(draft, launching->site, SB_HOST_ACTIVITY_NONE);
        sb_draft_say(draft, ".");
        return launching->site;
    }
    say_time(draft, balance, listed_ns(draft->result, culprit));
    if (culprit->is_anywhere)
        say_interruption(draft, culprit);
    else if (culprit->activity)
        say_activity(draft, culprit);
    else
        say_line(draft, culprit);
    if (!culprit->is_anywhere)
        say_inner_line(draft, culprit->site, culprit->activity);
    sb_draft_say(draft, ".");
    return culprit->site;
}

void sb_say_paid_once(struct sb_draft *draft, const struct sb_idle_balance *balance)
{
    const struct sb_idle_culprit *once = &balance->once;
    say_whose(draft, "Start-up", "start-up");
    sb_draft_say(draft, " work that is done once took %s of the run: %s for ",
                 sb_percent(balance->once_ns, balance->run_ns).text, sb_duration(once->ns).text);
    sb_draft_accuse(draft, "%s %s",
                    once->activity == SB_HOST_ACTIVITY_IMPORT ? "imports" : "compiling",
                    place_of(draft, once));
    sb_draft_say(draft, ".");
}
