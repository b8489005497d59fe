/* round-trip: an array is downloaded and goes straight back up, too soon to have been worked on. */
#include "analysis/findings/copy_rates.h"
#include "analysis/findings/host_gain.h"
#include "analysis/findings/rule_call.h"
#include "analysis/input/copy_speeds.h"

#include <stdlib.h>

#define LEAST_TRIPS 3
#define LEAST_COST_NS SB_MS
#define LEAST_BYTES (64U << 10)
#define MAX_AWAY 16

/* One line's downloads. */
struct tally {
    struct sb_line line;
    struct sb_line upload;
    uint64_t downloads;
    uint64_t trips;
    uint64_t bytes;
    uint64_t cost_ns; /* of the trips, both ways */
    bool lands_elsewhere;
    struct sb_host_gain gain;
};

/* An array that is on the host now. */
struct away {
    struct sb_copy_detail copy;
    size_t tally;
    uint32_t device;
    uint64_t cost_ns;
    uint64_t host_ns; /* the thread's, by then */
};

struct thread {
    SB_LIST(struct away) away;
    uint64_t resumed_ns;
    uint64_t host_ns; /* between its calls */
    size_t dropped;   /* one more than the tally, if the replay left out its last call */
    const struct sb_site *dropped_site;
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
    SB_LIST(struct thread) threads;
    struct sb_copy_rates rates;
};

/* An async copy of pinned memory costs the host nothing, and the stream its transfer. */
static uint64_t cost_of(struct state *state, struct sb_rule_env *env,
                        const struct sb_rule_call *call)
{
    const struct sb_copy_detail *copy = &call->call->entry.detail.copy;
    return sb_max(sb_own_ns(call), sb_transfer_ns(&state->rates, env, copy->source_kind,
                                                  copy->destination_kind, copy->bytes) /
                                       (sb_call_copies_pageable(call->call) ? 4 : 1));
}

static void drop(struct state *state, struct sb_rule_env *env, struct thread *thread, size_t tally,
                 const struct sb_rule_call *call, uint64_t cost_ns)
{
    sb_drop_call(env, &state->tallies.items[tally].gain, cost_ns);
    thread->dropped = tally + 1;
    thread->dropped_site = call->origin->site;
}

static bool overlap(uint64_t address, uint64_t bytes, uint64_t other, uint64_t other_bytes)
{
    return address < other + other_bytes && other < address + bytes;
}

/* A copy over either end makes the two differ, so that a later upload has a purpose. */
static void forget_overwritten(struct thread *thread, const struct sb_copy_detail *copy)
{
    size_t kept = 0;
    SB_EACH (away, thread->away)
        if (!overlap(copy->destination_address, copy->bytes, away->copy.source_address,
                     away->copy.bytes) &&
            !overlap(copy->destination_address, copy->bytes, away->copy.destination_address,
                     away->copy.bytes))
            thread->away.items[kept++] = *away;
    thread->away.count = kept;
}

/* Whether it comes back is not known yet, so the replay goes by the line's earlier downloads. */
static void take_download(struct state *state, struct sb_rule_env *env, struct thread *thread,
                          const struct sb_rule_call *call)
{
    const struct sb_call_record *entry = &call->call->entry;
    struct tally *tally = SB_ITEM_FOR(&state->index, SB_LINE_KEY(call), state->tallies);
    size_t number = (size_t)(tally - state->tallies.items);
    uint64_t cost_ns = cost_of(state, env, call);
    sb_line_see(&tally->line, call, cost_ns);
    if (tally->trips * 2 > tally->downloads++)
        drop(state, env, thread, number, call, cost_ns);
    if (thread->away.count < MAX_AWAY)
        *SB_APPEND(thread->away) = (struct away){
            entry->detail.copy, number, sb_timeline_device(&env->tracker->timeline, entry->stream),
            cost_ns, thread->host_ns};
}

static void take_upload(struct state *state, struct sb_rule_env *env, struct thread *thread,
                        const struct sb_rule_call *call)
{
    const struct sb_call_record *entry = &call->call->entry;
    const struct sb_copy_detail *copy = &entry->detail.copy;
    SB_EACH (away, thread->away) {
        if (away->copy.destination_address != copy->source_address ||
            away->copy.bytes != copy->bytes ||
            away->device != sb_timeline_device(&env->tracker->timeline, entry->stream) ||
            thread->host_ns - away->host_ns >= copy->bytes / SB_FASTEST_HOST_PASS_BYTES_PER_NS)
            continue;
        struct tally *tally = &state->tallies.items[away->tally];
        uint64_t cost_ns = cost_of(state, env, call);
        sb_line_see(&tally->upload, call, cost_ns);
        tally->trips++;
        tally->bytes += copy->bytes;
        tally->cost_ns += away->cost_ns + cost_ns;
        tally->lands_elsewhere |= away->copy.source_address != copy->destination_address;
        drop(state, env, thread, away->tally, call, cost_ns);
        *away = thread->away.items[--thread->away.count];
        return;
    }
}

static void take_copy(struct state *state, struct sb_rule_env *env, struct thread *thread,
                      const struct sb_rule_call *call)
{
    const struct sb_copy_detail *copy = &call->call->entry.detail.copy;
    bool counts = sb_call_counts(call) && call->origin->is_direct && copy->bytes >= LEAST_BYTES;
    if (counts && sb_is_host_memory(copy->source_kind) &&
        copy->destination_kind == SB_MEMORY_DEVICE)
        take_upload(state, env, thread, call);
    forget_overwritten(thread, copy);
    if (counts && copy->source_kind == SB_MEMORY_DEVICE &&
        sb_is_host_memory(copy->destination_kind))
        take_download(state, env, thread, call);
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    enum sb_action action = call->call->action;
    struct thread *thread = SB_ITEM_AT(state->threads, call->call->entry.thread);
    if (thread->away.count)
        thread->host_ns += sb_gap_ns(thread->resumed_ns, call);
    thread->resumed_ns = sb_resumed_ns(call);
    size_t dropped = thread->dropped;
    thread->dropped = 0;
    /* A library's blocking copy is an async one and a synchronization, from one line. */
    if (dropped && action == SB_ACTION_SYNCHRONIZE && call->origin->via &&
        call->origin->site == thread->dropped_site)
        sb_drop_call(env, &state->tallies.items[dropped - 1].gain, 0);
    else if (action == SB_ACTION_COPY)
        take_copy(state, env, thread, call);
    /* Other work may use the GPU's memory meanwhile, as when an array is parked to make room. */
    else if (sb_action_enqueues(action) || action == SB_ACTION_FREE)
        thread->away.count = 0;
}

static void take_op(void *data, struct sb_rule_env *env, const struct sb_op *op)
{
    (void)env;
    sb_copy_rates_learn(&((struct state *)data)->rates, op);
}

static const char *fix_for(struct sb_rule_env *env, const struct tally *tally)
{
    if (sb_line_dialect(env, &tally->line) >= SB_DIALECT_PYTORCH)
        return "keep using the array that is on the GPU (or a copy made there, if both are needed)";
    return tally->lands_elsewhere ? "copy it within the GPU instead"
                                  : "leave it on the GPU and drop the upload after the first";
}

static void judge(struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    if (tally->trips < LEAST_TRIPS || tally->trips * 2 <= tally->downloads ||
        tally->cost_ns < LEAST_COST_NS)
        return;
    struct sb_finding *finding = sb_add_finding_at(env, &tally->line, tally->cost_ns);
    finding->second_site = tally->upload.site;
    finding->evidence = SB_SAY(result, "%s downloads %s, and %s sends it straight back, %s times.",
                               sb_say_line(result, &tally->line),
                               sb_size((double)tally->bytes / (double)tally->trips).text,
                               sb_say_line(result, &tally->upload), sb_number(tally->trips).text);
    finding->fix = SB_SAY(result,
                          "If the host does not change it in between, %s; download it only where "
                          "the host reads it.",
                          fix_for(env, tally));
    sb_set_replayed_saving(env, &tally->gain, tally->cost_ns, finding);
    sb_add_figure(finding, "trips", tally->trips);
    sb_add_figure(finding, "bytes", tally->bytes);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (tally, state->tallies)
        judge(env, tally);
    SB_EACH (thread, state->threads)
        free(thread->away.items);
    free(state->threads.items);
    free(state->tallies.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_round_trip = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .take_op = take_op,
    .end_process = end_process,
};
