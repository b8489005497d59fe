#include "analysis/blame/own_time.h"

#include "analysis/blame/copy_time.h"
#include "analysis/input/copy_speeds.h"

/* A load or a retain that takes less than this found its work done. */
#define LEAST_STARTUP_NS (10 * SB_US)

/* What such calls can take by themselves on a bad day, with room for a thread's
 * being descheduled. */
#define PLAUSIBLE_QUICK_NS (5 * SB_MS)
#define PLAUSIBLE_GRAPH_LAUNCH_NS (100 * SB_MS)
#define PLAUSIBLE_KERNEL_DRIVER_NS (2 * SB_SECOND)
#define SLOWEST_MINOR_FAULT_NS (50 * SB_US)
#define SLOWEST_MAJOR_FAULT_NS (20 * SB_MS)

/* A fault takes at least this, so with enough of them they are a good part of a copy. */
#define FASTEST_FAULT_NS 500

#define LEAST_HELD_UP_NS (500 * SB_US)
#define MAX_SUSPECTS 4
/* A call that began this much later can still have got to the lock first. */
#define LOCK_RACE_NS (100 * SB_US)

static const char *phase_of(const struct sb_call *call)
{
    if (call->action == SB_ACTION_START_DRIVER)
        return "driver";
    if (call->action == SB_ACTION_START_CONTEXT)
        return "context";
    if (call->action == SB_ACTION_COMPILE || call->exit.flags & SB_RETURN_COMPILED)
        return "JIT";
    return "module loading";
}

/* An async copy of pinned memory only enqueues. */
static bool moves_bytes_itself(const struct sb_call *call)
{
    return sb_action_moves_bytes(call->action) && call->op && call->awaited == call->op;
}

struct sb_cause_key sb_own_cause(struct sb_tracker *tracker, const struct sb_call *call,
                                 uint64_t own_ns)
{
    bool is_startup = sb_call_is_startup(call) || call->exit.flags & SB_RETURN_COMPILED;
    if (is_startup && own_ns >= LEAST_STARTUP_NS)
        return (struct sb_cause_key){
            .kind = SB_CAUSE_STARTUP,
            .name = sb_intern(&tracker->input->result->strings, phase_of(call)),
            .library = sb_name_origin(tracker->input, call->entry.stack).library,
        };
    return (struct sb_cause_key){.kind = moves_bytes_itself(call) ? SB_CAUSE_TRANSFER
                                                                  : SB_CAUSE_DRIVER};
}

static uint64_t time_for_bytes(uint64_t bytes)
{
    return sb_min(bytes, SB_MAX_TIME_NS / SB_SLOWEST_PAGEABLE_NS_PER_BYTE) *
           SB_SLOWEST_PAGEABLE_NS_PER_BYTE;
}

static uint64_t plausible_ns(const struct sb_call *call)
{
    const struct sb_fault_detail *faults = &call->exit.detail.faults;
    switch (call->action) {
    case SB_ACTION_COPY:
    case SB_ACTION_MEMSET:
    case SB_ACTION_PREFETCH:
        return PLAUSIBLE_QUICK_NS + time_for_bytes(call->entry.detail.copy.bytes) +
               faults->minor_faults * SLOWEST_MINOR_FAULT_NS +
               faults->major_faults * SLOWEST_MAJOR_FAULT_NS;
    case SB_ACTION_POLL:
        /* The last sleep, which in a loop that backs off is about half of all. */
        return PLAUSIBLE_QUICK_NS + (sb_call_is_loop(call) ? sb_call_ns(call) / 2 : 0) +
               sb_call_ns(call) / sb_max(call->exit.detail.poll.polls, 2);
    case SB_ACTION_GRAPH:
    case SB_ACTION_STREAM_WORK:
    case SB_ACTION_CALLBACK:
        return PLAUSIBLE_GRAPH_LAUNCH_NS;
    case SB_ACTION_KERNEL:
    case SB_ACTION_EXTERNAL_WAIT:
    case SB_ACTION_EVENT_RECORD:
    case SB_ACTION_EVENT_WAIT:
    case SB_ACTION_EVENT_DESTROY:
    case SB_ACTION_SYNCHRONIZE:
        return PLAUSIBLE_QUICK_NS;
    default:
        return PLAUSIBLE_KERNEL_DRIVER_NS + time_for_bytes(call->entry.detail.subject.bytes);
    }
}

struct suspects {
    struct sb_bystander items[MAX_SUSPECTS];
    size_t count;
    /* Of those that can keep a lock of the driver's, and returned just as this call did, the first
     * to begin; the others are more likely to have been held up too. Its thread is 0 if none fits.
     */
    struct sb_long_call holder;
};

static void consider(struct sb_tracker *tracker, const struct sb_call *call, uint64_t own_ns,
                     const struct sb_long_call *other, struct suspects *suspects)
{
    uint64_t return_ns = call->exit.return_ns;
    uint64_t ns = sb_overlap(return_ns - own_ns, return_ns, other->entry_ns, other->return_ns);
    if (other->thread == call->entry.thread || ns < own_ns / 2)
        return;
    uint64_t apart_ns = sb_max(return_ns, other->return_ns) - sb_min(return_ns, other->return_ns);
    if (other->what.action != SB_ACTION_SYNCHRONIZE && apart_ns < own_ns / 4 &&
        other->entry_ns < call->entry.entry_ns + LOCK_RACE_NS &&
        (!suspects->holder.thread || other->entry_ns < suspects->holder.entry_ns))
        suspects->holder = *other;
    if (suspects->count == MAX_SUSPECTS)
        return;
    suspects->items[suspects->count++] = (struct sb_bystander){
        .name = sb_name_call(tracker->input, other->what.place.api, other->what.place.stack),
        .site = sb_name_origin(tracker->input, other->what.place.stack).site,
        .ns = ns,
    };
}

static struct suspects find_suspects(struct sb_tracker *tracker, const struct sb_call *call,
                                     uint64_t own_ns)
{
    struct suspects suspects = {0};
    if (tracker->threads.count <= 2)
        return suspects;
    SB_EACH (other, tracker->long_calls)
        consider(tracker, call, own_ns, other, &suspects);
    SB_EACH (thread, tracker->threads) {
        const struct sb_call_record *open = &thread->open.entry;
        struct sb_long_call other = {open->thread, sb_call_as_holder(&thread->open), open->entry_ns,
                                     SB_MAX_TIME_NS};
        if (thread->is_open && other.what.action != SB_ACTION_POLL)
            consider(tracker, call, own_ns, &other, &suspects);
    }
    return suspects;
}

static const char *why_own(struct sb_tracker *tracker, const struct sb_call *call, uint64_t own_ns)
{
    const struct sb_fault_detail *faults = &call->exit.detail.faults;
    struct sb_string_pool *strings = &tracker->input->result->strings;
    if (sb_call_is_loop(call) && own_ns > 100 * SB_US)
        return sb_intern(strings, "the loop slept on after the work had ended");
    if (call->action != SB_ACTION_COPY)
        return NULL;
    if (faults->major_faults)
        return sb_intern(strings, "page faults read its host memory from a file on disk");
    if (sb_copy_read_file(call, own_ns))
        return sb_intern(strings, "its host memory is a mapped file, read from disk or page cache");
    if ((uint64_t)faults->minor_faults * FASTEST_FAULT_NS * 50 > own_ns &&
        faults->minor_faults >= 16)
        return sb_intern(strings, "it took page faults, on a mapped file or on untouched memory");
    return NULL;
}

static void add_own(struct sb_blamed *blamed, struct sb_cause_key key, uint64_t ns, const char *why)
{
    if (ns)
        *SB_APPEND(blamed->parts) = (struct sb_part){.key = key, .ns = ns, .why = why};
}

/* All that is known of a wait for a shared event is the call that waited. */
static void add_external(struct sb_tracker *tracker, const struct sb_call *call, uint64_t ns,
                         struct sb_blamed *blamed)
{
    struct sb_cause_key key = {
        .kind = SB_CAUSE_EXTERNAL,
        .name = sb_name_call(tracker->input, call->entry.api, call->entry.stack),
        .site = sb_name_origin(tracker->input, call->entry.stack).site,
    };
    add_own(blamed, key, ns,
            sb_intern(&tracker->input->result->strings,
                      "another process, a graph or a running kernel records the event"));
}

static void add_held_up(struct sb_tracker *tracker, uint64_t ns, const struct sb_long_call *holder,
                        struct sb_blamed *blamed)
{
    *SB_APPEND(blamed->parts) = (struct sb_part){
        .key = {.kind = SB_CAUSE_THREAD,
                .name =
                    sb_name_call(tracker->input, holder->what.place.api, holder->what.place.stack),
                .site = sb_name_origin(tracker->input, holder->what.place.stack).site},
        .ns = ns,
        .why =
            sb_intern(&tracker->input->result->strings,
                      holder->what.copies_pageable
                          ? "a copy of pageable memory keeps a lock of the driver's until it ends"
                          : "that call kept a lock of the driver's"),
        .holder = holder->what,
    };
}

static void add_unexplained(struct sb_tracker *tracker, uint64_t ns,
                            const struct suspects *suspects, struct sb_blamed *blamed)
{
    const char *why = suspects->count
                          ? "another thread's call may have held a lock of the driver's; "
                            "Nsight Systems with --trace=osrt would show it"
                          : "the thread may have been descheduled, or the GPU busy with "
                            "work that was not seen; --cupti or nvidia-smi may tell";
    add_own(blamed, (struct sb_cause_key){.kind = SB_CAUSE_UNEXPLAINED}, ns,
            sb_intern(&tracker->input->result->strings, why));
    for (size_t i = 0; ns && i < suspects->count; i++)
        *SB_APPEND(blamed->bystanders) =
            (struct sb_part_bystander){suspects->items[i], blamed->parts.count - 1, true};
}

static void add_copy(struct sb_tracker *tracker, const struct sb_call *call, uint64_t own_ns,
                     struct sb_blamed *blamed)
{
    if (!sb_action_moves_bytes(call->action) || !call->op || !call->op->descriptor)
        return;
    struct sb_copies copy = sb_copy_of(tracker, call->op);
    if (moves_bytes_itself(call) && call->action == SB_ACTION_COPY) {
        copy.own_ns = own_ns;
        copy.timed_bytes = copy.bytes;
        copy.file_ns = sb_copy_read_file(call, own_ns) ? own_ns : 0;
        copy.estimated = false;
    }
    *SB_APPEND(blamed->copies) = copy;
}

void sb_blame_own_time(struct sb_tracker *tracker, const struct sb_call *call, uint64_t own_ns,
                       struct sb_blamed *blamed)
{
    struct sb_cause_key key = sb_own_cause(tracker, call, own_ns);
    /* The baseline cost may have been learnt from this very call. */
    uint64_t typical_ns = sb_typical_cost(&call->entry, call->action);
    uint64_t normal_ns = sb_min(own_ns, sb_min(call->baseline_ns, 4 * typical_ns));
    uint64_t beyond_ns = own_ns - normal_ns;
    if (call->entry.flags & SB_CALL_SHARED_EVENT && call->scope == SB_SCOPE_EVENT) {
        add_own(blamed, key, normal_ns, NULL);
        add_external(tracker, call, beyond_ns, blamed);
        return;
    }

    const char *why = why_own(tracker, call, own_ns);
    struct suspects suspects = {0};
    bool is_quick_kind = sb_action_enqueues(call->action) && !why;
    bool is_odd =
        key.kind != SB_CAUSE_STARTUP && beyond_ns > LEAST_HELD_UP_NS && beyond_ns > 4 * normal_ns;
    if (is_odd && (is_quick_kind || own_ns > plausible_ns(call)))
        suspects = find_suspects(tracker, call, own_ns);
    if (!is_odd || (own_ns <= plausible_ns(call) && !suspects.holder.thread))
        beyond_ns = 0;
    add_own(blamed, key, own_ns - beyond_ns, why);
    if (beyond_ns && suspects.holder.thread)
        add_held_up(tracker, beyond_ns, &suspects.holder, blamed);
    else if (beyond_ns)
        add_unexplained(tracker, beyond_ns, &suspects, blamed);
    add_copy(tracker, call, own_ns - beyond_ns, blamed);
}
