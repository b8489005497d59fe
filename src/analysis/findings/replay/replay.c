#include "analysis/findings/replay/replay.h"

#include "analysis/input/copy_speeds.h"
#include "analysis/input/overhead.h"

#include <stdlib.h>
#include <string.h>

/* What a brief operation takes in a busy stream. */
#define BRIEF_WORK_NS (2 * SB_US)

/* The driver takes up to this much of an async copy's pageable source without waiting. */
#define STAGED_BYTES (128U << 10)

/* A thread that made no call through this many of the others' waits was waiting for them. */
#define WAITS_OF_A_JOIN 4

#define CALLS_BETWEEN_SWEEPS 1024

/* Four times the launches halve a range. What is left after two halvings allows for errors that all
 * lean one way. */
#define LAUNCHES_TO_HALVE 256
#define MOST_NARROWING 4

/* One call on its way through the scenarios. */
struct step {
    struct sb_replay *replay;
    struct sb_tracker *tracker;
    const struct sb_call *call;
    struct sb_clock *lead;
    const struct sb_replay_change *change;
    uint64_t held_ns; /* how much of the call has been replayed, as a time on record */
};

static bool defers(const struct step *step, size_t scenario)
{
    return step->change->deferring >> scenario & 1;
}

static bool drops(const struct step *step, size_t scenario)
{
    return step->change->dropping >> scenario & 1;
}

static struct sb_replay_thread *thread_of(struct sb_replay *replay, const struct sb_call *call)
{
    return SB_ITEM_AT(replay->threads, call->entry.thread);
}

/* A GPU that is kept idle waits for our hooks too, which would make every saving look larger. */
static void leave_out_overhead(struct sb_replay *replay, struct sb_replay_thread *thread,
                               const struct sb_call *call)
{
    uint64_t ns =
        sb_min(thread->overhead_ns, sb_minus_or_zero(call->entry.entry_ns, thread->returned_ns));
    for (size_t scenario = SB_NATIVE_SCENARIO; scenario < replay->clocks.scenarios; scenario++)
        for (size_t reading = 0; reading < SB_READINGS; reading++)
            thread->lead.ns[scenario][reading] += ns;
    thread->overhead_ns = sb_overhead_after_ns(call->mark_ns, &call->exit);
}

void sb_replay_skip(struct sb_replay *replay, size_t scenario, uint32_t thread, uint64_t ns)
{
    struct sb_replay_thread *skipper = SB_ITEM_AT(replay->threads, thread);
    skipper->skipping |= 1U << scenario;
    skipper->skipped_ns[scenario] += ns;
}

static void leave_out_skipped(struct sb_replay_thread *thread, uint64_t most_ns)
{
    for (; thread->skipping; thread->skipping &= thread->skipping - 1) {
        size_t scenario = (size_t)ffs((int)thread->skipping) - 1;
        for (size_t reading = 0; reading < SB_READINGS; reading++)
            thread->lead.ns[scenario][reading] += sb_min(thread->skipped_ns[scenario], most_ns);
        thread->skipped_ns[scenario] = 0;
    }
}

/* Threads wait for one another out of our sight. One that carries on in a stream where another left
 * off, as PyTorch's backward thread does, is taken to have been waiting for that one. */
static struct sb_clock *lead_of_thread(struct sb_replay *replay, const struct sb_call *call)
{
    uint32_t id = call->entry.thread;
    struct sb_replay_thread *thread = thread_of(replay, call);
    uint32_t before = 0;
    if (call->entry.stream) {
        struct sb_stream_clock *stream = sb_stream_clock(&replay->clocks, call->entry.stream);
        before = stream->last_thread;
        stream->last_thread = id;
    }
    if (!thread->returned_ns || replay->waits - thread->waits_seen >= WAITS_OF_A_JOIN)
        before = replay->last_thread;
    const struct sb_replay_thread *other = &replay->threads.items[before];
    uint64_t free_from_ns = thread->returned_ns;
    if (before != id && other->returned_ns > thread->returned_ns &&
        (other->returned_ns <= call->entry.entry_ns || !thread->returned_ns)) {
        thread->lead = other->lead;
        free_from_ns = other->returned_ns;
    }
    leave_out_skipped(thread,
                      sb_minus_or_zero(call->entry.entry_ns, free_from_ns + thread->overhead_ns));
    leave_out_overhead(replay, thread, call);

    replay->waits += call->wait == SB_WAIT_SURE && call->action != SB_ACTION_POLL;
    thread->waits_seen = replay->waits;
    thread->returned_ns = call->exit.return_ns;
    if (call->action != SB_ACTION_POLL)
        replay->last_thread = id;
    return &thread->lead;
}

/* Of the calls that may wait for the whole context, these always do. The rest, such as looking up a
 * function, do only when they have something to load or change. */
static bool drains_context(const struct sb_call *call)
{
    return call->action == SB_ACTION_END_CONTEXT ||
           call->traits & (SB_TRAIT_FREES_AND_WAITS | SB_TRAIT_LOADS_MODULE);
}

/* Many a call found nothing to wait for only because of the very sync that a scenario leaves out.
 */
static bool would_wait(const struct step *step, const struct sb_clock *ready)
{
    const struct sb_call *call = step->call;
    if (call->action == SB_ACTION_POLL) /* one question alone is no loop */
        return call->wait == SB_WAIT_SURE && sb_call_is_loop(call);
    if (call->wait == SB_WAIT_SURE)
        return true;
    bool returned_first =
        ready->ns[SB_RECORDED_SCENARIO][SB_END_TIMES_EARLY] > call->exit.return_ns;
    if (!call->awaited || returned_first || call->entry.flags & SB_CALL_FIRST_LAUNCH)
        return false;
    if (!sb_action_moves_bytes(call->action))
        return !call->op && (call->scope != SB_SCOPE_CONTEXT || drains_context(call));
    const struct sb_copy_detail *copy = &call->entry.detail.copy;
    return step->tracker->input->definitions->apis.items[call->entry.api].flags &
               SB_API_SYNCHRONOUS ||
           (copy->source_kind == SB_MEMORY_PAGEABLE && copy->bytes > STAGED_BYTES);
}

/* An operation that outlasted the window had no end yet when it was replayed. */
static void catch_up(const struct step *step, struct sb_clock *ready)
{
    const struct sb_call *call = step->call;
    struct sb_clocks *clocks = &step->replay->clocks;
    uint64_t pending_ns = sb_min(sb_op_ready(call->awaited).earliest_ns, call->exit.return_ns);
    if (pending_ns <=
        sb_max(ready->ns[SB_RECORDED_SCENARIO][SB_END_TIMES_LATE], call->entry.entry_ns))
        return;
    for (size_t reading = 0; reading < SB_READINGS; reading++) {
        uint64_t more_ns = sb_minus_or_zero(pending_ns, ready->ns[SB_RECORDED_SCENARIO][reading]);
        for (size_t scenario = 0; scenario < clocks->scenarios; scenario++)
            ready->ns[scenario][reading] += more_ns;
    }
    if (call->entry.stream)
        sb_clocks_advance(clocks, call->entry.stream, ready);
    else
        sb_clocks_extend(clocks,
                         call->scope == SB_SCOPE_CONTEXT ? call->entry.detail.subject.context : 0,
                         ready);
}

/* The call returns as long after `until`, or after its entry, as it did on record. */
static void hold(struct step *step, const struct sb_clock *until, bool is_deferrable)
{
    const struct sb_call *call = step->call;
    uint64_t return_ns = call->exit.return_ns;
    const uint64_t *recorded_ns = until->ns[SB_RECORDED_SCENARIO];
    uint64_t own_ns =
        sb_minus_or_zero(return_ns, sb_max(step->held_ns, recorded_ns[SB_END_TIMES_LIKELY]));
    if (call->action != SB_ACTION_COPY) /* the rest was waking up, or a loop's last sleep */
        own_ns = sb_min(own_ns, call->baseline_ns);
    for (size_t scenario = SB_NATIVE_SCENARIO; scenario < step->replay->clocks.scenarios;
         scenario++) {
        uint64_t *lead_ns = step->lead->ns[scenario];
        uint64_t led_ns = lead_ns[SB_END_TIMES_LIKELY];
        for (size_t reading = 0; reading < SB_READINGS && !drops(step, scenario); reading++) {
            uint64_t after_ns =
                sb_minus_or_zero(return_ns, sb_max(step->held_ns, recorded_ns[reading]));
            uint64_t ns = sb_minus_or_zero(step->held_ns, lead_ns[reading]);
            /* Other threads may have added work since, which the call did not wait for. */
            uint64_t added_ns = sb_minus_or_zero(recorded_ns[reading], return_ns);
            if (is_deferrable && defers(step, scenario))
                ns += sb_min(after_ns, own_ns);
            else
                ns =
                    sb_max(ns, sb_minus_or_zero(until->ns[scenario][reading], added_ns)) + after_ns;
            step->replay->added.ns[scenario][reading] +=
                sb_minus_or_zero(lead_ns[reading], sb_minus_or_zero(return_ns, ns));
            lead_ns[reading] = sb_minus_or_zero(return_ns, ns);
        }
        step->replay->longer_ns[scenario] = sb_minus_or_zero(led_ns, lead_ns[SB_END_TIMES_LIKELY]);
    }
    step->held_ns = return_ns;
}

/* On record the queue was full, so the host goes at the pace of the stream. */
static void follow_stream(struct step *step, const struct sb_clock *stream)
{
    uint64_t room_ns = sb_minus_or_zero(step->call->exit.return_ns, step->call->baseline_ns);
    struct sb_clock room = {0};
    for (size_t scenario = 0; scenario < step->replay->clocks.scenarios; scenario++)
        for (size_t reading = 0; reading < SB_READINGS; reading++)
            room.ns[scenario][reading] = sb_minus_or_zero(
                room_ns, sb_minus_or_zero(stream->ns[SB_RECORDED_SCENARIO][reading],
                                          stream->ns[scenario][reading]));
    hold(step, &room, false);
}

static uint64_t brief_ns(const struct sb_op *op)
{
    bool has_bytes = sb_action_moves_bytes(op->action);
    return BRIEF_WORK_NS + (has_bytes ? op->detail.copy.bytes / SB_TYPICAL_BUS_BYTES_PER_NS : 0);
}

static void read_end_times(struct sb_tracker *tracker, struct sb_op *op, uint64_t start_ns,
                           uint64_t end_times_ns[SB_READINGS])
{
    uint64_t pending_ns = sb_min(sb_op_seen_pending_ns(op), op->latest_ns);
    /* A copy that ended in its call lasts to the return: its activity record leaves out the host's
     * staging. */
    if (op->finished_in_call)
        pending_ns = op->latest_ns;
    for (size_t reading = 0; reading < SB_READINGS; reading++)
        end_times_ns[reading] = pending_ns;
    if (!sb_op_is_bounded(op) || op->finished_in_call)
        return;
    /* Settling an end before the calls that wait for it have been judged would change the blame. */
    bool is_judged = tracker->studied == tracker->window.count ||
                     op->latest_ns <= tracker->window.items[tracker->studied].exit.return_ns;
    if (is_judged)
        sb_resolve(&tracker->timeline, &tracker->baselines, op);
    uint64_t end_ns = op->resolved ? op->end_ns : sb_middle(pending_ns, op->latest_ns);
    bool is_exact = op->resolved && op->activities.count;
    bool ended_a_wait = op->suggests_end && end_ns == op->suggested_ns;
    end_times_ns[SB_END_TIMES_LIKELY] = end_ns;
    end_times_ns[SB_END_TIMES_EARLY] = is_exact || ended_a_wait ? end_ns : pending_ns;
    end_times_ns[SB_END_TIMES_LATE] = is_exact || ended_a_wait ? end_ns : op->latest_ns;
    /* Slow polls sample the device fairly, so work that none of them found pending was brief. */
    if (!is_exact && !ended_a_wait && pending_ns < op->from_ns) {
        uint64_t ns =
            op->action == SB_ACTION_COPY ? 0 : sb_baseline_duration(&tracker->baselines, op);
        end_times_ns[SB_END_TIMES_LIKELY] = sb_min(end_ns, start_ns + (ns ? ns : brief_ns(op)));
    }
}

static void occupy_gpu(struct sb_replay *replay, size_t scenario, uint64_t ready_ns,
                       uint64_t from_ns, uint64_t end_ns)
{
    uint64_t *done_ns = &replay->gpu_done.ns[scenario][SB_END_TIMES_LIKELY];
    replay->gpu_idle.ns[scenario][SB_END_TIMES_LIKELY] +=
        sb_minus_or_zero(from_ns, sb_max(*done_ns, ready_ns));
    *done_ns = sb_max(*done_ns, end_ns);
}

/* Turns the time at which the operation could start into that of its end. */
static void run(const struct step *step, struct sb_clock *clock)
{
    struct sb_op *op = step->call->op;
    uint64_t *recorded_ns = clock->ns[SB_RECORDED_SCENARIO];
    uint64_t end_times_ns[SB_READINGS];
    read_end_times(step->tracker, op, sb_max(op->from_ns, recorded_ns[SB_END_TIMES_LIKELY]),
                   end_times_ns);
    bool is_small_copy =
        op->action == SB_ACTION_COPY && op->detail.copy.bytes <= SB_SMALL_COPY_BYTES;
    for (size_t reading = 0; reading < SB_READINGS; reading++) {
        uint64_t ns =
            sb_minus_or_zero(end_times_ns[reading], sb_max(op->from_ns, recorded_ns[reading]));
        uint64_t deferred_ns = is_small_copy ? sb_min(ns, brief_ns(op)) : ns;
        for (size_t scenario = 0; scenario < step->replay->clocks.scenarios; scenario++) {
            uint64_t from_ns = sb_minus_or_zero(op->from_ns, step->lead->ns[scenario][reading]);
            uint64_t ready_ns = clock->ns[scenario][reading];
            uint64_t end_ns =
                sb_max(ready_ns, from_ns) + (defers(step, scenario) ? deferred_ns : ns);
            if (step->change->shortening >> scenario & 1)
                end_ns = sb_minus_or_zero(end_ns, step->change->shortened_ns[scenario]);
            clock->ns[scenario][reading] =
                drops(step, scenario) ? ready_ns : sb_max(ready_ns, end_ns);
            if (reading == SB_END_TIMES_LIKELY && !drops(step, scenario))
                occupy_gpu(step->replay, scenario, ready_ns, from_ns, end_ns);
        }
    }
    sb_clocks_advance(&step->replay->clocks, op->stream, clock);
}

static void wait_for_context(struct step *step)
{
    uint32_t context =
        step->tracker->input->definitions->streams.items[step->call->entry.stream].context;
    struct sb_call wait = {.scope = SB_SCOPE_CONTEXT, .entry.detail.subject.context = context};
    struct sb_clock ready;
    sb_clocks_ready(&step->replay->clocks, &wait, &ready);
    hold(step, &ready, false);
}

static void enqueue(struct step *step, struct sb_clock *ready, bool waits)
{
    const struct sb_call *call = step->call;
    const struct sb_clock *room = sb_clocks_queue_room(&step->replay->clocks, call->entry.stream);
    if (call->waits_for_own_op) {
        run(step, ready);
        hold(step, ready, false);
    } else if (waits && call->awaited == call->op) {
        /* The copy is in its stream while the call lasts. */
        struct sb_clock done;
        memcpy(done.ns, ready->ns, step->replay->clocks.scenarios * sizeof *done.ns);
        run(step, &done);
        hold(step, ready, true);
    } else if (call->action == SB_ACTION_GRAPH && call->wait == SB_WAIT_UNENDED) {
        /* It returned near its graph's end, on a copy of pageable memory. */
        run(step, ready);
        follow_stream(step, ready);
    } else {
        if (waits)
            wait_for_context(step);
        else if (call->wait == SB_WAIT_QUEUE)
            follow_stream(step, ready);
        else if (room)
            hold(step, room, false);
        run(step, ready);
        return;
    }
    /* A deferred copy takes a place in the queue as well. */
    if (room)
        hold(step, room, false);
}

/* When a thread gets to where it was at `recorded_ns`. */
static void set_host_clock(const struct sb_replay *replay, const struct sb_clock *lead,
                           uint64_t recorded_ns, struct sb_clock *clock)
{
    for (size_t scenario = 0; scenario < replay->clocks.scenarios; scenario++)
        for (size_t reading = 0; reading < SB_READINGS; reading++)
            clock->ns[scenario][reading] =
                sb_minus_or_zero(recorded_ns, lead->ns[scenario][reading]);
}

static bool replay_call(struct sb_replay *replay, struct sb_tracker *tracker,
                        const struct sb_call *call)
{
    struct sb_replay_thread *caller = thread_of(replay, call);
    caller->overhead_ns +=
        sb_overhead_before_ns(call->uncached_stack_ns, call->entry.entry_ns, caller->returned_ns) +
        SB_OVERHEAD_IN_CALL_NS;
    if (call->exit.result != SB_RESULT_SUCCESS || call->entry.flags & SB_CALL_CAPTURED)
        return false;
    if (++replay->calls % CALLS_BETWEEN_SWEEPS == 0)
        sb_clocks_forget_streams(&replay->clocks, call->exit.return_ns);
    replay->launches += call->action == SB_ACTION_KERNEL || call->action == SB_ACTION_GRAPH;
    sb_clocks_take_event_call(&replay->clocks, call);
    if (!call->op && !call->awaited)
        return false;

    struct step step = {
        .replay = replay,
        .tracker = tracker,
        .call = call,
        .lead = lead_of_thread(replay, call),
        .change = &replay->change,
        .held_ns = call->entry.entry_ns,
    };
    struct sb_clock ready;
    sb_clocks_ready(&replay->clocks, call, &ready);
    bool waits = would_wait(&step, &ready);
    if (waits && (call->action == SB_ACTION_SYNCHRONIZE || call->action == SB_ACTION_COPY))
        set_host_clock(replay, step.lead, call->entry.entry_ns, &replay->last_wait);
    if (call->wait == SB_WAIT_SURE && (!call->op || call->op == call->awaited))
        catch_up(&step, &ready);
    if (call->op && call->op->descriptor)
        enqueue(&step, &ready, waits);
    else if (waits)
        hold(&step, &ready, true);
    return step.held_ns != call->entry.entry_ns;
}

bool sb_replay_call(struct sb_replay *replay, struct sb_tracker *tracker,
                    const struct sb_call *call)
{
    bool can_wait = replay_call(replay, tracker, call);
    struct sb_replay_change *change = &replay->change;
    for (uint32_t scenarios = change->shortening | change->dropping; scenarios;
         scenarios &= scenarios - 1) {
        size_t scenario = (size_t)ffs((int)scenarios) - 1;
        uint64_t ns = change->dropping >> scenario & 1
                          ? sb_minus_or_zero(sb_call_ns(call), SB_OVERHEAD_IN_CALL_NS)
                          : change->shortened_ns[scenario];
        for (size_t reading = 0; reading < SB_READINGS; reading++)
            thread_of(replay, call)->lead.ns[scenario][reading] += ns;
    }
    change->deferring = change->dropping = change->shortening = 0;
    return can_wait;
}

void sb_replay_record(struct sb_replay *replay, const struct sb_tracker *tracker,
                      const union sb_record *record)
{
    if (record->header.type == SB_RECORD_STREAM_END)
        *SB_APPEND(replay->clocks.ended) =
            (struct sb_ended_stream){record->stream_end.stream, tracker->input->now_ns};
}

static struct sb_saving spread_of(const uint64_t ns[SB_READINGS])
{
    struct sb_saving saving = {.ns = ns[SB_END_TIMES_LIKELY], .low_ns = SB_NEVER};
    for (size_t reading = 0; reading < SB_READINGS; reading++) {
        saving.low_ns = sb_min(saving.low_ns, ns[reading]);
        saving.high_ns = sb_max(saving.high_ns, ns[reading]);
    }
    return saving;
}

struct sb_saving sb_replay_added_waits(const struct sb_replay *replay, size_t scenario)
{
    uint64_t ns[SB_READINGS];
    for (size_t reading = 0; reading < SB_READINGS; reading++)
        ns[reading] = sb_minus_or_zero(replay->added.ns[scenario][reading],
                                       replay->added.ns[SB_NATIVE_SCENARIO][reading]);
    return spread_of(ns);
}

/* The run ends once the GPU has finished and the host has got that far. */
static struct sb_saving saving_until(const struct sb_replay *replay, size_t scenario,
                                     const struct sb_clock *host)
{
    struct sb_clock done;
    sb_clocks_finish(&replay->clocks, &done);
    uint64_t ns[SB_READINGS];
    for (size_t reading = 0; reading < SB_READINGS; reading++)
        ns[reading] = sb_minus_or_zero(
            sb_max(done.ns[SB_NATIVE_SCENARIO][reading], host->ns[SB_NATIVE_SCENARIO][reading]),
            sb_max(done.ns[scenario][reading], host->ns[scenario][reading]));
    return spread_of(ns);
}

struct sb_saving sb_replay_saving(const struct sb_replay *replay, size_t scenario)
{
    return saving_until(replay, scenario, &replay->last_wait);
}

struct sb_saving sb_replay_narrow(const struct sb_replay *replay, struct sb_saving saving)
{
    uint64_t divisor = 1;
    uint64_t launches = replay->launches;
    while (launches >= LAUNCHES_TO_HALVE && divisor < MOST_NARROWING &&
           (saving.high_ns - saving.low_ns) / divisor > saving.ns / 2) {
        divisor *= 2;
        launches /= 4;
    }
    saving.low_ns = saving.ns - sb_minus_or_zero(saving.ns, saving.low_ns) / divisor;
    saving.high_ns = saving.ns + sb_minus_or_zero(saving.high_ns, saving.ns) / divisor;
    return saving;
}

uint64_t sb_replay_saving_by_exit(const struct sb_replay *replay, size_t scenario, uint64_t exit_ns)
{
    const struct sb_clock *lead = &replay->threads.items[replay->last_thread].lead;
    struct sb_clock host = {0};
    set_host_clock(replay, lead, exit_ns, &host);
    return saving_until(replay, scenario, &host).ns;
}

void sb_replay_restart_scenario(struct sb_replay *replay, size_t scenario)
{
    sb_clocks_restart_scenario(&replay->clocks, scenario);
    sb_clock_restart_scenario(&replay->last_wait, scenario);
    sb_clock_restart_scenario(&replay->added, scenario);
    sb_clock_restart_scenario(&replay->gpu_done, scenario);
    sb_clock_restart_scenario(&replay->gpu_idle, scenario);
    SB_EACH (thread, replay->threads) {
        sb_clock_restart_scenario(&thread->lead, scenario);
        thread->skipped_ns[scenario] = 0;
    }
}

size_t sb_replay_add_scenario(struct sb_replay *replay)
{
    if (replay->clocks.scenarios == SB_NATIVE_SCENARIO)
        sb_replay_restart_scenario(replay, SB_NATIVE_SCENARIO);
    sb_replay_restart_scenario(replay, replay->clocks.scenarios);
    return replay->clocks.scenarios - 1;
}

void sb_replay_begin(struct sb_replay *replay, const struct sb_tracker *tracker)
{
    *replay =
        (struct sb_replay){.clocks = {.definitions = tracker->input->definitions, .scenarios = 1}};
}

void sb_replay_free(struct sb_replay *replay)
{
    sb_clocks_free(&replay->clocks);
    free(replay->threads.items);
}
