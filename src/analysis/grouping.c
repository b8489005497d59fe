#include "analysis/grouping.h"

#include "analysis/blame/blame.h"
#include "analysis/blame/own_time.h"

#include <stdlib.h>

/* The runtime is not hooked, so the stacks must tell where one of its calls ends. Two driver calls
 * under the same caller could be one runtime call, or two turns of a loop. A runtime call prepares
 * (starts up, loads, asks) and then does its job, and it does not repeat a step. */

#define LONGEST_GAP_NS (2 * SB_MS)
#define LONGEST_STARTUP_GAP_NS (10 * SB_SECOND)
#define MAX_STEPS 512

struct step {
    uint32_t stack;
    uint64_t subject;
};

struct sb_group {
    bool is_open;
    uint64_t caller_key;
    uint32_t range;
    uint32_t defined_range;
    bool has_job;
    enum sb_action job;
    bool is_starting; /* it has started the driver or a context */
    struct sb_cause_key startup;
    SB_LIST(struct step) steps;
    struct sb_blamed blamed;
};

static bool is_preparation(const struct sb_call *call, uint32_t runtime_traits)
{
    switch (call->action) {
    case SB_ACTION_QUERY:
        return !(runtime_traits & SB_TRAIT_ONLY_ASKS);
    case SB_ACTION_START_DRIVER:
    case SB_ACTION_START_CONTEXT:
    case SB_ACTION_LOAD_MODULE:
    case SB_ACTION_COMPILE:
    case SB_ACTION_END_CONTEXT:
        return true;
    case SB_ACTION_FREE:
        return runtime_traits & SB_TRAIT_RESETS_DEVICE;
    case SB_ACTION_COPY:
        return runtime_traits & SB_TRAIT_IN_PIECES;
    default:
        return false;
    }
}

static struct step step_of(const struct sb_call *call)
{
    return (struct step){call->entry.stack,
                         call->action == SB_ACTION_QUERY ? call->entry.detail.subject.handle : 0};
}

static bool continues(const struct sb_group *group, const struct sb_call *call,
                      const struct sb_origin *origin, uint32_t runtime_traits)
{
    const struct sb_blamed *blamed = &group->blamed;
    uint64_t gap_ns = sb_minus_or_zero(call->entry.entry_ns, blamed->entry_ns + blamed->ns);
    if (!origin->caller_key || origin->caller_key != group->caller_key ||
        gap_ns > (group->is_starting || sb_call_is_startup(call) ? LONGEST_STARTUP_GAP_NS
                                                                 : LONGEST_GAP_NS))
        return false;
    if (group->has_job && (call->action == group->job || is_preparation(call, runtime_traits)))
        return false;
    /* A program's modules are loaded, and unloaded, one after another. */
    bool repeats_itself =
        (call->action == SB_ACTION_LOAD_MODULE || call->action == SB_ACTION_FREE) &&
        !(runtime_traits & SB_TRAIT_BY_SYMBOL) && gap_ns < LONGEST_GAP_NS;
    struct step step = step_of(call);
    SB_EACH (taken, group->steps)
        if (taken->stack == step.stack && taken->subject == step.subject)
            return repeats_itself;
    return true;
}

static void complete(struct sb_call_grouping *grouping, struct sb_group *group)
{
    struct sb_blamed *blamed = &group->blamed;
    uint64_t return_ns = blamed->entry_ns + blamed->ns;
    if (group->is_open &&
        sb_filters_select(grouping->tracker->input, group->range, blamed->entry_ns, return_ns)) {
        struct sb_grouped_thread *thread = &grouping->threads.items[blamed->thread];
        if (!thread->last_counted_ns)
            thread->first_counted_ns = blamed->entry_ns;
        thread->last_counted_ns = return_ns;
        sb_totals_add(grouping->totals, grouping->tracker->input, blamed);
        sb_stepping_take_stall(grouping->stepping, blamed);
    }
    if (group->is_open)
        sb_observe_call(grouping->observing, blamed, group->range, group->defined_range);
    group->is_open = false;
}

static void begin(struct sb_call_grouping *grouping, struct sb_group *group,
                  const struct sb_call *call, const struct sb_origin *origin)
{
    struct sb_blamed *blamed = &group->blamed;
    group->is_open = true;
    group->caller_key = origin->caller_key;
    group->range = call->entry.range;
    group->defined_range = call->defined_range;
    group->is_starting = group->has_job = false;
    group->steps.count = 0;
    blamed->thread = call->entry.thread;
    blamed->call = sb_name_call(grouping->tracker->input, call->entry.api, call->entry.stack);
    blamed->range = sb_name_range(grouping->tracker->input, call->entry.range).path;
    blamed->entry_ns = call->entry.entry_ns;
    blamed->ns = blamed->polls = blamed->bytes = 0;
    blamed->copies.count = blamed->parts.count = blamed->bystanders.count = 0;
    blamed->contender_count = 0;
}

/* A gap is the runtime's work: part of the start-up that it is in, or else of the next step. */
static void add_gap(struct sb_call_grouping *grouping, struct sb_group *group,
                    const struct sb_call *call)
{
    struct sb_blamed *blamed = &group->blamed;
    uint64_t ns = sb_minus_or_zero(call->entry.entry_ns, blamed->entry_ns + blamed->ns);
    struct sb_cause_key key =
        group->is_starting ? group->startup : sb_own_cause(grouping->tracker, call, ns);
    if (key.kind == SB_CAUSE_TRANSFER)
        key.kind = SB_CAUSE_DRIVER;
    if (ns)
        *SB_APPEND(blamed->parts) = (struct sb_part){.key = key, .ns = ns};
    blamed->ns += ns;
}

static struct sb_group *group_of(struct sb_call_grouping *grouping, uint32_t id)
{
    struct sb_grouped_thread *thread = SB_ITEM_AT(grouping->threads, id);
    if (!thread->group)
        thread->group = sb_allocate(sizeof *thread->group);
    return thread->group;
}

void sb_blame_outside_waits(struct sb_call_grouping *grouping, uint64_t by_ns)
{
    for (const struct sb_outside_wait *wait;
         (wait = sb_idling_next_wait(grouping->idling, by_ns));) {
        struct sb_group *group = group_of(grouping, wait->thread);
        complete(grouping, group);
        begin(grouping, group, &(struct sb_call){.entry.range = wait->range},
              &(struct sb_origin){0});
        group->blamed.failed = false;
        sb_blame_outside_wait(grouping->tracker, grouping->observing, wait, &group->blamed);
        group->is_open = group->blamed.ns;
        complete(grouping, group);
    }
}

void sb_blame_call(struct sb_call_grouping *grouping, const struct sb_call *call)
{
    sb_blame_outside_waits(grouping, call->exit.return_ns);
    struct sb_group *group = group_of(grouping, call->entry.thread);
    enum sb_lead_in lead_in = SB_LEAD_IN_PROGRAM;
    struct sb_blamed *blamed = &group->blamed;
    struct sb_origin origin = sb_name_origin(grouping->tracker->input, call->entry.stack);
    uint32_t runtime_traits = sb_runtime_traits(grouping->tracker->input, call->entry.stack);
    if (group->is_open && continues(group, call, &origin, runtime_traits)) {
        bool is_starting = group->is_starting || sb_call_is_startup(call);
        lead_in = is_starting ? SB_LEAD_IN_STARTUP : SB_LEAD_IN_RUNTIME;
        add_gap(grouping, group, call);
    } else {
        complete(grouping, group);
        begin(grouping, group, call, &origin);
    }

    uint64_t ns = sb_call_ns(call);
    size_t first_part = blamed->parts.count;
    if (group->is_starting && call->action == SB_ACTION_QUERY && ns)
        *SB_APPEND(blamed->parts) = (struct sb_part){.key = group->startup, .ns = ns};
    else
        sb_blame_own_time(grouping->tracker, call,
                          ns - sb_blame_wait(grouping->tracker, grouping->observing, call, blamed),
                          blamed);
    blamed->ns += ns;
    blamed->stack = call->entry.stack;
    blamed->failed =
        call->exit.result != SB_RESULT_SUCCESS && call->exit.result != SB_RESULT_NOT_READY;
    if (sb_action_moves_bytes(call->action))
        blamed->bytes += call->entry.detail.copy.bytes;
    else if (call->action == SB_ACTION_ALLOCATE)
        blamed->bytes += call->entry.detail.subject.bytes;
    if (call->action == SB_ACTION_POLL)
        blamed->polls += call->exit.detail.poll.polls;
    struct sb_cause_key own = sb_own_cause(grouping->tracker, call, ns);
    sb_stepping_take_call(grouping->stepping, call, blamed, &own);
    struct sb_host_time host = sb_idling_take_call(grouping->idling, call, lead_in);
    sb_rules_take_call(grouping->rules, call, &origin, blamed, first_part, &host,
                       sb_stepping_is_warmup(grouping->stepping, call->entry.entry_ns));
    sb_rank_pass_take_call(grouping->rank, call, &host);
    sb_observe_launch(grouping->observing, call, blamed);

    if (own.kind == SB_CAUSE_STARTUP &&
        (group->is_starting || call->action == SB_ACTION_START_DRIVER ||
         call->action == SB_ACTION_START_CONTEXT)) {
        group->is_starting = true;
        group->startup = own;
    }
    if (!origin.caller_key) {
        complete(grouping, group);
        return;
    }
    if (!is_preparation(call, runtime_traits)) {
        group->has_job = true;
        group->is_starting = false;
        group->job = call->action;
    }
    if (group->steps.count < MAX_STEPS)
        *SB_APPEND(group->steps) = step_of(call);
}

void sb_end_grouping(struct sb_call_grouping *grouping)
{
    SB_EACH (thread, grouping->threads) {
        struct sb_group *group = thread->group;
        if (!group)
            continue;
        complete(grouping, group);
        free(group->steps.items);
        free(group->blamed.copies.items);
        free(group->blamed.parts.items);
        free(group->blamed.bystanders.items);
        free(group);
        thread->group = NULL;
    }
}
