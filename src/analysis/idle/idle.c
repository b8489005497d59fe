#include "analysis/idle/idle.h"

#include "analysis/blame/own_time.h"
#include "analysis/idle/away.h"
#include "analysis/idle/longest_gaps.h"
#include "analysis/idle/stretches.h"
#include "analysis/idle/survey.h"

#include <stdlib.h>

/* A worker that made a call this recently is at work. */
#define AT_WORK_NS SB_MS

/* A thread's latest call to have been charged. */
struct charged {
    uint64_t return_ns;
    uint32_t stack;
};

/* The most that a call reaches beyond one end of the chosen time. */
struct overhang {
    uint64_t ns;
    uint32_t thread;
    uint32_t stack;
    bool is_startup;
    bool is_busy;
};

struct sb_idling {
    struct sb_input *input;
    struct sb_observing *observing;
    void (*take_stretch)(void *data, const struct sb_host_stretch *stretch);
    void *stretch_taker;
    struct sb_survey survey;
    struct sb_evidence evidence;
    struct sb_outside_waits waits;
    struct sb_idle_tallies tallies;
    struct sb_long_gap growing_gap;
    SB_LIST(struct charged) charged;
    struct overhang overhangs[2];
    uint64_t round_began_ns;
    bool is_last_round;
    bool sees_blocked_stacks;

    /* Where a thread waits for its worker, by the line of its own last call. */
    struct sb_index handovers;
    uint32_t last_handover_stack;
    uint64_t worker_called_ns;
    uint32_t last_caller; /* that is no worker */
};

struct sb_idling *sb_idling_begin(struct sb_tracker *tracker, struct sb_ranges *ranges,
                                  struct sb_observing *observing, bool had_calls)
{
    struct sb_idling *idling = sb_allocate(sizeof *idling);
    struct sb_input *input = tracker->input;
    idling->input = idling->evidence.input = input;
    idling->observing = observing;
    idling->survey =
        (struct sb_survey){.tracker = tracker, .ranges = ranges, .first_call_ns = had_calls};
    idling->evidence.is_sampled = input->definitions->process.flags & SB_PROCESS_SAMPLED;
    return idling;
}

void sb_idling_report_to(struct sb_idling *idling,
                         void (*take)(void *data, const struct sb_host_stretch *stretch),
                         void *data)
{
    idling->take_stretch = take;
    idling->stretch_taker = data;
}

static void take_sample(struct sb_idling *idling, const struct sb_host_sample_record *record)
{
    idling->evidence.is_sampled = true;
    idling->sees_blocked_stacks |= record->stack && record->flags & SB_SAMPLE_BLOCKED;
    struct sb_held_sample *sample = sb_samples_add(&idling->evidence.samples, record);
    if (!sample || !record->stack ||
        (sample->look.kind != SB_HOST_LOCK && sample->look.kind != SB_HOST_UNKNOWN))
        return;
    sample->range = sb_ranges_around(idling->survey.ranges, record->thread, record->stack);
    const struct sb_sampled_thread *thread =
        &idling->evidence.samples.threads.items[record->thread];
    if (record->thread != idling->last_caller || idling->worker_called_ns < thread->returned_ns ||
        idling->worker_called_ns + AT_WORK_NS < record->at_ns ||
        sb_name_origin(idling->input, record->stack).is_in_jax)
        return;
    const struct sb_site *site = sb_name_origin(idling->input, thread->call_stack).site;
    sb_index_of(&idling->handovers, SB_KEY(SB_WORD(site)), record->stack);
    idling->last_handover_stack = record->stack;
}

static void take_entry(struct sb_idling *idling, const struct sb_call_record *call)
{
    struct sb_evidence *evidence = &idling->evidence;
    if (!idling->survey.first_call_ns)
        idling->survey.first_call_ns = sb_max(call->entry_ns, 1);
    struct sb_sampled_thread *thread = sb_sampled_thread(&evidence->samples, call->thread);
    size_t first = thread->samples.count;
    while (first && thread->samples.items[first - 1].until_ns == SB_NEVER)
        thread->samples.items[--first].until_ns = call->entry_ns;
    struct sb_interlude interlude = {sb_min(thread->returned_ns, call->entry_ns), call->entry_ns,
                                     thread->call_stack, call->stack};
    if (first < thread->samples.count)
        sb_learn_habit(&evidence->habits, idling->input, &interlude, thread->samples.items + first,
                       thread->samples.count - first);
    thread->call_stack = call->stack;
    if (!sb_action_enqueues(idling->input->definitions->apis.items[call->api].action))
        return;
    if (sb_name_origin(idling->input, call->stack).role)
        idling->worker_called_ns = call->entry_ns;
    else
        idling->last_caller = call->thread;
}

void sb_idling_take_record(struct sb_idling *idling, const union sb_record *record)
{
    if (record->header.type == SB_RECORD_HOST_SAMPLE)
        take_sample(idling, &record->sample);
    else if (record->header.type == SB_RECORD_CALL)
        take_entry(idling, &record->call);
    else if (record->header.type == SB_RECORD_RETURN)
        sb_sampled_thread(&idling->evidence.samples, record->returned.thread)->returned_ns =
            record->returned.return_ns;
}

size_t sb_idling_samples_held(const struct sb_idling *idling)
{
    return idling->evidence.samples.count;
}

void sb_idling_begin_round(struct sb_idling *idling, uint64_t until_ns, bool is_last)
{
    idling->round_began_ns = idling->survey.reached_ns;
    idling->is_last_round = is_last;
    sb_survey_until(&idling->survey, until_ns, is_last);
    sb_find_outside_waits(&idling->waits, idling->survey.tracker, &idling->evidence.samples,
                          until_ns, is_last);
}

const struct sb_outside_wait *sb_idling_next_wait(struct sb_idling *idling, uint64_t by_ns)
{
    return sb_next_outside_wait(&idling->waits, by_ns);
}

static uint32_t handover_stack(struct sb_idling *idling, uint32_t last_stack, uint32_t worker_stack)
{
    /* JAX hands work over and goes on, at the line that made its last call. */
    if (sb_name_origin(idling->input, worker_stack).is_in_jax)
        return last_stack;
    size_t stack = idling->last_handover_stack;
    const struct sb_site *site = sb_name_origin(idling->input, last_stack).site;
    sb_index_find(&idling->handovers, SB_KEY(SB_WORD(site)), &stack);
    return (uint32_t)stack;
}

static struct sb_suspect suspect_for(struct sb_idling *idling, uint32_t owner, uint32_t caller,
                                     uint32_t stack, uint64_t entry_ns)
{
    struct charged own = *SB_ITEM_AT(idling->charged, owner);
    struct charged last = *SB_ITEM_AT(idling->charged, caller);
    last = last.return_ns > own.return_ns ? last : own;
    uint64_t from_ns = sb_max(last.return_ns, idling->input->process->start_ns);
    return (struct sb_suspect){
        .interlude = {sb_min(from_ns, entry_ns), entry_ns, last.stack, stack},
        .thread = owner,
        .worker = caller == owner ? 0 : caller,
        .handover_stack = caller == owner ? 0 : handover_stack(idling, own.stack, stack),
    };
}

/* Counts the stretches from `first` on, which are all idle. */
static void count(struct sb_idling *idling, size_t first, uint64_t gap)
{
    for (size_t i = first; i < idling->evidence.stretches.count; i++) {
        const struct sb_host_stretch *stretch = &idling->evidence.stretches.items[i];
        sb_tally_idle(&idling->tallies, stretch, gap);
        if (idling->take_stretch)
            idling->take_stretch(idling->stretch_taker, stretch);
        if (!idling->evidence.is_sampled)
            continue;
        sb_observe_idle(idling->observing, stretch);
        sb_add_to_gap(idling->input, &idling->growing_gap, stretch);
    }
}

/* Charges the part of a gap that lies before the call's entry. */
static void charge_lead_in(struct sb_idling *idling, const struct sb_suspect *suspect,
                           struct sb_gap *gap, enum sb_lead_in lead_in)
{
    struct sb_evidence *evidence = &idling->evidence;
    uint64_t to_ns = sb_clamp(suspect->interlude.to_ns, gap->from_ns, gap->to_ns);
    size_t first = evidence->stretches.count;
    if (lead_in == SB_LEAD_IN_STARTUP)
        idling->survey.account.startup_ns += to_ns - gap->from_ns;
    else if (lead_in == SB_LEAD_IN_RUNTIME)
        sb_explain_call(evidence, suspect, gap->from_ns, to_ns);
    else
        sb_explain_idle(evidence, suspect, gap->from_ns, to_ns);
    count(idling, first, gap->number);
    gap->from_ns = to_ns;
}

static void note_overhang(struct sb_idling *idling, const struct sb_call *call)
{
    const struct sb_input *input = idling->input;
    uint64_t entry_ns = call->entry.entry_ns;
    uint64_t return_ns = call->exit.return_ns;
    if (return_ns < input->from_ns || entry_ns >= input->to_ns)
        return;
    uint64_t beyond_ns[] = {sb_minus_or_zero(input->from_ns, entry_ns),
                            sb_minus_or_zero(return_ns, input->to_ns)};
    for (size_t end = 0; end < SB_LENGTH(beyond_ns); end++) {
        if (beyond_ns[end] <= idling->overhangs[end].ns)
            continue;
        struct sb_cause_key own = sb_own_cause(idling->survey.tracker, call, sb_call_ns(call));
        idling->overhangs[end] = (struct overhang){
            beyond_ns[end], call->entry.thread, call->entry.stack, own.kind == SB_CAUSE_STARTUP,
            call->wait != SB_WAIT_NONE || own.kind == SB_CAUSE_TRANSFER};
    }
}

struct sb_host_time sb_idling_take_call(struct sb_idling *idling, const struct sb_call *call,
                                        enum sb_lead_in lead_in)
{
    struct sb_evidence *evidence = &idling->evidence;
    uint32_t caller = call->entry.thread;
    uint32_t served = sb_surveyed_thread(&idling->survey, caller)->served;
    struct sb_surveyed_thread *owner =
        sb_surveyed_thread(&idling->survey, served ? served : caller);
    struct sb_suspect suspect = suspect_for(idling, served ? served : caller, caller,
                                            call->entry.stack, call->entry.entry_ns);
    uint64_t return_ns = call->exit.return_ns;
    uint64_t explained_ns = suspect.interlude.from_ns;
    struct sb_host_time time = {0};
    evidence->stretches.count = 0;
    for (; owner->charged < owner->gaps.count; owner->charged++) {
        struct sb_gap *gap = &owner->gaps.items[owner->charged];
        /* The wait from a launch's return to its work's start belongs to that launch. */
        bool is_ended = gap->thread == caller && gap->enqueued_ns <= return_ns;
        if ((served && gap->thread != caller) || (gap->from_ns >= return_ns && !is_ended))
            break;
        sb_explain_hidden(evidence, &suspect, explained_ns,
                          sb_min(gap->from_ns, call->entry.entry_ns));
        charge_lead_in(idling, &suspect, gap, lead_in);
        explained_ns = sb_max(explained_ns, gap->from_ns);

        size_t before_call = evidence->stretches.count;
        uint64_t to_ns = is_ended ? gap->to_ns : sb_clamp(return_ns, gap->from_ns, gap->to_ns);
        sb_explain_call(evidence, &suspect, gap->from_ns, to_ns);
        count(idling, before_call, gap->number);
        evidence->stretches.count = before_call;
        time.idle_inside_ns += to_ns - gap->from_ns;
        gap->from_ns = to_ns;
        if (to_ns < gap->to_ns)
            break;
    }
    sb_explain_hidden(evidence, &suspect, explained_ns, call->entry.entry_ns);
    idling->charged.items[caller] = (struct charged){return_ns, call->entry.stack};
    note_overhang(idling, call);
    if (!evidence->is_sampled)
        return (struct sb_host_time){0};
    time.stretches = evidence->stretches.items;
    time.stretch_count = evidence->stretches.count;
    SB_EACH (stretch, evidence->stretches)
        time.idle_before_ns += stretch->idle_ns;
    return time;
}

/* What no call has taken, though the one that ended it is past. */
static void charge_leftover(struct sb_idling *idling, uint32_t owner, struct sb_gap *gap)
{
    if (gap->enqueued_ns == SB_NEVER && gap->from_ns >= idling->survey.busy_until_ns) {
        idling->survey.account.after_ns += gap->to_ns - gap->from_ns;
        return;
    }
    struct sb_suspect suspect = suspect_for(idling, owner, gap->thread, gap->stack, gap->to_ns);
    suspect.interlude.from_ns = sb_min(suspect.interlude.from_ns, gap->from_ns);
    idling->evidence.stretches.count = 0;
    charge_lead_in(idling, &suspect, gap, SB_LEAD_IN_PROGRAM);
}

void sb_idling_end_round(struct sb_idling *idling)
{
    struct sb_survey *survey = &idling->survey;
    uint64_t needed_ns = survey->reached_ns;
    for (uint32_t id = 0; id < survey->threads.count; id++) {
        struct sb_surveyed_thread *thread = &survey->threads.items[id];
        size_t kept = 0;
        for (size_t i = thread->charged; i < thread->gaps.count; i++) {
            struct sb_gap *gap = &thread->gaps.items[i];
            /* Its call is still to come, unless later work has begun without it. */
            if (!idling->is_last_round && gap->to_ns >= survey->busy_until_ns) {
                needed_ns = sb_min(needed_ns, gap->from_ns);
                thread->gaps.items[kept++] = *gap;
            } else {
                charge_leftover(idling, id, gap);
            }
        }
        thread->gaps.count = kept;
        thread->charged = 0;
    }
    if (!idling->is_last_round)
        sb_samples_forget(&idling->evidence.samples, needed_ns);
}

uint64_t sb_idling_needs_from_ns(const struct sb_idling *idling)
{
    /* A thread may stay blocked for the whole run, so this goes back by one round at most. */
    return sb_max(idling->waits.open_since_ns, idling->round_began_ns);
}

static uint64_t sum_of(const struct sb_account *account)
{
    return account->before_ns + account->startup_ns + account->gpu_busy_ns + account->gpu_idle_ns +
           account->after_ns;
}

/* Calls count whole, so the time that is covered reaches beyond the chosen one with them. */
static void add_overhangs(struct sb_idling *idling, struct sb_account *account)
{
    for (size_t end = 0; end < SB_LENGTH(idling->overhangs); end++) {
        const struct overhang *call = &idling->overhangs[end];
        uint64_t ns =
            sb_min(call->ns, sb_minus_or_zero(idling->input->process->covered_ns, sum_of(account)));
        if (call->is_startup) {
            account->startup_ns += ns;
        } else if (call->is_busy) {
            account->gpu_busy_ns += ns;
        } else if (ns) {
            struct sb_suspect suspect = {.interlude.stack_after = call->stack,
                                         .thread = call->thread};
            idling->evidence.stretches.count = 0;
            sb_explain_call(&idling->evidence, &suspect, 0, ns);
            sb_tally_idle(&idling->tallies, idling->evidence.stretches.items, SB_NEVER - end);
            account->gpu_idle_ns += ns;
        }
    }
}

/* Where several threads are in a range at different times, covered_ns is only the longest one's. */
static void fit(struct sb_account *account, uint64_t covered_ns)
{
    uint64_t *parts[] = {&account->before_ns, &account->startup_ns, &account->gpu_idle_ns,
                         &account->gpu_busy_ns, &account->after_ns};
    uint64_t left_ns = sum_of(account);
    for (size_t i = 0; i < SB_LENGTH(parts); i++) {
        uint64_t ns = sb_scale(*parts[i], covered_ns, left_ns);
        left_ns -= *parts[i];
        covered_ns -= ns;
        *parts[i] = ns;
    }
    account->after_ns += covered_ns;
}

bool sb_idling_end(struct sb_idling *idling, struct sb_idle_lines *lines)
{
    struct sb_input *input = idling->input;
    struct sb_account *account = sb_allocate(sizeof *account);
    *SB_APPEND(input->result->allocations) = account;
    *account = idling->survey.account;
    account->gpu_idle_ns = idling->tallies.total_ns;
    add_overhangs(idling, account);
    fit(account, input->process->covered_ns);
    input->process->account = account;
    input->result->has_idle_by_line |= idling->evidence.is_sampled;
    sb_merge_idle_tallies(&idling->tallies, account->gpu_idle_ns, lines, input);
    sb_end_gap(input->result, &idling->growing_gap);
    if (!input->process->ended)
        sb_list_away(&idling->survey, &idling->evidence.samples);

    bool sees_waits = idling->sees_blocked_stacks;
    sb_survey_free(&idling->survey);
    sb_samples_free(&idling->evidence.samples);
    sb_habits_free(&idling->evidence.habits);
    sb_outside_waits_free(&idling->waits);
    sb_index_clear(&idling->handovers);
    free(idling->evidence.stretches.items);
    free(idling->charged.items);
    free(idling);
    return sees_waits;
}
