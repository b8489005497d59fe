#include "analysis/verdict/verdict.h"

#include "analysis/verdict/idle_sentence.h"
#include "analysis/verdict/rank_sentences.h"
#include "analysis/verdict/stall_sentence.h"
#include "analysis/verdict/step_sentences.h"
#include "analysis/verdict/unfinished_sentences.h"
#include "support/times.h"

#include <string.h>

/* Stalls that are a smaller part than this of start-up, or of the time in which the program used
 * the GPU, are not the thing to know. */
#define STARTUP_LEADS_ONE_IN 20
#define HARDLY_WAITED_ONE_IN 100

/* Idle time leads only if it is this long, and this part of the GPU's working time. */
#define LEAST_RECURRING_IDLE_NS (50 * SB_MS)
#define LEAST_RARE_IDLE_NS (200 * SB_MS)
#define LEAST_IDLE_ONE_IN 10

/* A short program spends a while on its inputs and checks, which are not what it is about. So idle
 * time that does not recur must be this many times the stalls. */
#define RARE_IDLE_FACTOR 3

static struct sb_draft new_draft(struct sb_result *result)
{
    return (struct sb_draft){.result = result, .pool = &result->strings};
}

/* The first sentence decides the verdict's kind. */
static void add(struct sb_result *result, const struct sb_draft *draft,
                struct sb_judgement judgement)
{
    struct sb_verdict *verdict = &result->verdict;
    const char *text = draft->sentence.text;
    if (!verdict->sentence_count)
        *verdict = (struct sb_verdict){
            .kind = judgement.kind, .text = text, .site = judgement.site, .inner = draft->inner};
    else
        verdict->text = sb_intern_format(&result->strings, "%s %s", verdict->text, text);
    verdict->sentences[verdict->sentence_count++] = draft->sentence;
}

static void tell_finding(struct sb_result *result, const struct sb_finding *finding,
                         const struct sb_entry *entry)
{
    struct sb_draft draft = new_draft(result);
    sb_draft_say(&draft, "%s", finding->evidence);
    /* Of the settings that lead, only a JIT has a saving. The others make kernels start late. */
    bool is_setting = strcmp(finding->rule, "slow-setup") == 0;
    struct sb_judgement judgement = {SB_VERDICT_CALLS, finding->site};
    if (is_setting && finding->has_saving)
        judgement.kind = SB_VERDICT_STARTUP;
    else if (is_setting || strcmp(finding->rule, "lazy-loading") == 0)
        judgement = (struct sb_judgement){SB_VERDICT_GPU, entry ? entry->largest->site : NULL};
    add(result, &draft, judgement);
}

static void tell_starved(struct sb_result *result, const struct sb_entry *entry)
{
    uint64_t span_ns = 0;
    uint64_t busy_ns = 0;
    bool exact = true;
    SB_EACH (process, result->processes) {
        exact &= process->cupti;
        SB_EACH (device, process->devices) {
            span_ns += device->span_ns;
            busy_ns += device->busy_ns;
        }
    }
    struct sb_draft draft = new_draft(result);
    sb_draft_accuse(&draft, "The GPU is starved");
    sb_draft_say(&draft, ": it had work %s %s of the time, and the host hardly waited for it",
                 exact ? "only" : "only about", sb_percent(busy_ns, span_ns).text);
    if (entry)
        sb_draft_say(&draft, "; the largest stall is %s %s, %s",
                     sb_call_phrase(entry->largest->call, entry->largest->via),
                     sb_at(draft.pool, entry->largest->site), sb_duration(entry->ns).text);
    sb_draft_say(&draft, ".");
    add(result, &draft, (struct sb_judgement){SB_VERDICT_HOST, NULL});
}

static void tell_no_stall(struct sb_result *result, const struct sb_entries *entries)
{
    uint64_t startup_ns = 0;
    SB_EACH (entry, entries->list)
        startup_ns += entry->by_kind_ns[SB_CAUSE_STARTUP];
    struct sb_draft draft = new_draft(result);
    if (startup_ns)
        sb_draft_say(&draft, "Nothing stalled but start-up, which took %s.",
                     sb_duration(startup_ns).text);
    else if (entries->list.count)
        sb_draft_say(&draft, "Nothing stalled: no thread that gave the GPU work waited for it.");
    else
        sb_draft_say(&draft,
                     "No CUDA call returned in the part of the run that this report covers.");
    add(result, &draft,
        (struct sb_judgement){startup_ns ? SB_VERDICT_STARTUP : SB_VERDICT_NONE, NULL});
}

/* Returns whether start-up is most of the longest process's run and dwarfs all stalls. */
static bool tell_startup(struct sb_result *result, uint64_t stalled_ns)
{
    const struct sb_process *longest = NULL;
    SB_EACH (process, result->processes)
        if (!longest || process->covered_ns > longest->covered_ns)
            longest = process;
    uint64_t ns = 0;
    for (size_t i = 0; longest && i < longest->threads.count; i++)
        ns = sb_max(ns, longest->threads.items[i].by_kind_ns[SB_CAUSE_STARTUP]);
    if (!longest || ns <= longest->covered_ns / 2 || ns / STARTUP_LEADS_ONE_IN <= stalled_ns)
        return false;
    struct sb_draft draft = new_draft(result);
    sb_draft_accuse(&draft, "Start-up");
    sb_draft_say(&draft, " took %s of the run, %s; all stalls after it came to %s.",
                 sb_percent(ns, longest->covered_ns).text, sb_duration(ns).text,
                 sb_duration(stalled_ns).text);
    add(result, &draft, (struct sb_judgement){SB_VERDICT_STARTUP, NULL});
    return true;
}

static uint64_t all_stalls_ns(const struct sb_entries *entries, bool only_steady)
{
    uint64_t ns = 0;
    SB_EACH (entry, entries->list)
        ns += entry->largest->background ? 0 : only_steady ? entry->steady_ns : entry->ns;
    return ns;
}

/* The idle time that outweighs the stalls, or NULL. */
static const struct sb_idle_culprit *leading_idle(const struct sb_result *result,
                                                  const struct sb_idle_balance *balance,
                                                  const struct sb_entries *entries)
{
    const struct sb_finding *leader = sb_leading_finding(result);
    uint64_t rival_ns = all_stalls_ns(entries, entries->is_steady);
    if (leader)
        rival_ns = sb_max(rival_ns, leader->stake_ns * leader->process_count);
    uint64_t least_ns = balance->working_ns / LEAST_IDLE_ONE_IN;
    bool all_leads = balance->rare_ns + balance->recurring_ns >
                     sb_max(sb_max(least_ns, LEAST_RARE_IDLE_NS), rival_ns * RARE_IDLE_FACTOR);
    bool recurring_leads =
        balance->recurring_ns > sb_max(sb_max(least_ns, LEAST_RECURRING_IDLE_NS), rival_ns);
    if (!all_leads && !recurring_leads)
        return NULL;
    bool is_rare = recurring_leads ? balance->rare.ns / RARE_IDLE_FACTOR > balance->recurring_ns
                                   : balance->rare.ns > balance->recurring.ns;
    return is_rare ? &balance->rare : &balance->recurring;
}

static void tell_idle(struct sb_result *result, const struct sb_result *weighed,
                      const struct sb_idle_balance *balance, const struct sb_idle_culprit *culprit)
{
    /* A format takes a leading finding's evidence to have been said. */
    SB_EACH (finding, result->findings)
        finding->leads = false;
    struct sb_draft draft = {.result = weighed, .pool = &result->strings};
    if (sb_has_unfinished(result))
        sb_draft_say(&draft, "Before that: ");
    const struct sb_site *site = sb_say_idle(&draft, balance, culprit);
    add(result, &draft, (struct sb_judgement){SB_VERDICT_HOST, site});
}

/* Where imports and first compiles, or warm-up, are most of the run, that comes before the steady
 * cost. */
static void tell_paid_once(struct sb_result *result, const struct sb_idle_balance *balance)
{
    struct sb_draft draft = new_draft(result);
    struct sb_judgement judgement = {SB_VERDICT_STARTUP, balance->once.site};
    if (sb_has_unfinished(result))
        return;
    if (balance->once_ns > sb_max(balance->run_ns / 2, LEAST_RARE_IDLE_NS))
        sb_say_paid_once(&draft, balance);
    else if (sb_is_mostly_warmup(result) && !sb_leading_finding(result))
        judgement.site = sb_say_warmup(&draft);
    else
        return;
    add(result, &draft, judgement);
}

static void tell_what_outweighs_stalls(struct sb_result *result, const struct sb_entries *entries)
{
    uint64_t stalled_ns = all_stalls_ns(entries, false);
    uint64_t span_ns = 0;
    SB_EACH (process, result->processes) {
        SB_EACH (device, process->devices)
            span_ns = sb_max(span_ns, process->waits_outside_cuda ? 0 : device->span_ns);
    }
    if (tell_startup(result, stalled_ns) || stalled_ns >= span_ns / HARDLY_WAITED_ONE_IN)
        return;
    struct sb_draft draft = new_draft(result);
    sb_draft_say(&draft, "The host hardly waited in CUDA calls: %s in %s.",
                 sb_duration(stalled_ns).text, sb_duration(span_ns).text);
    add(result, &draft, (struct sb_judgement){SB_VERDICT_HOST, NULL});
}

static bool tell_gpu_bound(struct sb_result *result, const struct sb_entries *entries,
                           const struct sb_entry *entry)
{
    struct sb_draft draft = new_draft(result);
    if (!entries->is_steady || sb_has_unfinished(result) ||
        !sb_say_gpu_bound(&draft, entry, sb_steady_state_of(result)))
        return false;
    add(result, &draft, (struct sb_judgement){SB_VERDICT_GPU, entry->largest->site});
    return true;
}

static void tell_stall(struct sb_result *result, const struct sb_entries *entries,
                       const struct sb_entry *entry)
{
    struct sb_draft draft = new_draft(result);
    if (sb_has_unfinished(result))
        sb_draft_say(&draft, "Before that: ");
    else if (!result->verdict.sentence_count)
        tell_what_outweighs_stalls(result, entries);
    struct sb_judgement judgement = sb_say_stall(&draft, entry);
    sb_draft_say(&draft, ".");
    add(result, &draft, judgement);
    if (!entries->is_steady || !entry->steady_ns || sb_has_unfinished(result) ||
        result->verdict.sentence_count > 1)
        return;
    draft = new_draft(result);
    sb_say_stall_per_step(&draft, entry, sb_steady_state_of(result));
    add(result, &draft, judgement);
}

static void overrule(struct sb_verdict *verdict, enum sb_verdict_kind kind,
                     struct sb_sentence sentence, const struct sb_site *site)
{
    verdict->kind = kind;
    verdict->text = sentence.text;
    verdict->site = site;
    verdict->inner = NULL;
}

/* A fault or a hang matters more than anything before it. */
static void tell_unfinished(struct sb_result *result)
{
    struct sb_verdict *verdict = &result->verdict;
    struct sb_string_pool *pool = &result->strings;
    if (result->faults.count) {
        const struct sb_fault *fault = result->faults.items;
        overrule(verdict, SB_VERDICT_FAULT, sb_fault_sentence(pool, result, fault),
                 fault->in_flight.count ? fault->in_flight.items->key.site : fault->site);
        return;
    }
    if (sb_tell_missing(result))
        return;
    if (result->waiting.count) {
        const struct sb_waiting *waiting = result->waiting.items;
        size_t others = sb_like_waits(result, waiting) - 1;
        overrule(verdict, SB_VERDICT_HANG, sb_wait_sentence(pool, result, waiting, others),
                 waiting->has_on && waiting->on.site ? waiting->on.site : waiting->site);
        return;
    }
    SB_EACH (running, result->running) {
        if (sb_is_still_running(result, running)) {
            overrule(verdict, SB_VERDICT_HANG, sb_running_sentence(pool, result, running),
                     running->key.site);
            return;
        }
    }
    SB_EACH (away, result->away) {
        if (sb_is_stuck(result, away)) {
            overrule(verdict, SB_VERDICT_HANG, sb_away_sentence(pool, result, away), away->site);
            return;
        }
    }
}

void sb_decide_verdict(struct sb_result *result)
{
    struct sb_entries entries = sb_make_entries(result, false);
    const struct sb_entry *entry = sb_main_entry(&entries);
    const struct sb_finding *leader = sb_leading_finding(result);
    result->verdict = (struct sb_verdict){0};
    struct sb_idle_balance balance = sb_weigh_idle(result, (struct sb_steady_state){0});
    tell_paid_once(result, &balance);
    bool sets_time_apart = balance.once_ns || (entries.is_steady && balance.run_ns);
    struct sb_result steady = sb_steady_view(result);
    if (entries.is_steady)
        balance = sb_weigh_idle(&steady, sb_steady_state_of(result));
    const struct sb_idle_culprit *idle = leading_idle(result, &balance, &entries);
    /* The devices' totals count an import, a first compile or warm-up as starving. */
    bool is_starved =
        result->gpu_starved && (!sets_time_apart || balance.idle_ns > balance.working_ns / 3);
    if (idle)
        tell_idle(result, entries.is_steady ? &steady : result, &balance, idle);
    else if (leader)
        tell_finding(result, leader, entry);
    else if (is_starved)
        tell_starved(result, entry);
    else if (entry && !tell_gpu_bound(result, &entries, entry))
        tell_stall(result, &entries, entry);
    else if (!entry && !sb_has_unfinished(result))
        tell_no_stall(result, &entries);
    sb_tell_stragglers(result);
    tell_unfinished(result);
    sb_steady_view_free(&steady);
    sb_entries_free(&entries);
}
