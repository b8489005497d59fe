#include "cuda/call_records.h"

#include "autograd/running_node.h"
#include "core/call_clock.h"
#include "core/collector.h"
#include "core/log.h"
#include "core/threads.h"
#include "cuda/context_teardown.h"
#include "cuda/jit_cache.h"
#include "cuda/mapped_files.h"
#include "cuda/query_loop.h"
#include "driver/driver.h"
#include "nvtx/ranges.h"
#include "process/session.h"
#include "stacks/stacks.h"
#include "watcher/marks.h"
#include "watcher/unmarked.h"
#include "watcher/watcher.h"

#include <errno.h>
#include <sys/resource.h>

/* A mark that takes longer than this was held up, as by a full queue, and the program with it. */
#define MARK_HELD_UP_NS (30 * SB_US)

/* More than the host can enqueue between two of the watcher's slow polls. */
#define DEEP_QUEUE_MARKS 300

SB_SELDOM bool sb_call_admit(struct sb_thread *thread)
{
    int saved_errno = errno;
    bool is_admitted = sb_session_is_recording() && (thread->slot || sb_thread_register(thread));
    if (is_admitted)
        SB_NOTIFY_COLLECTORS(thread_started);
    errno = saved_errno;
    return is_admitted;
}

SB_SELDOM static uint32_t define_api(struct sb_hook *hook)
{
    struct sb_api_record api = {
        .name_string = sb_log_string(hook->name),
        .action = hook->action,
        .scope = hook->scope,
        .flags = hook->flags,
    };
    uint32_t id = sb_log_define(SB_RECORD_API, &api, sizeof api, NULL, 0);
    hook->api_id = id;
    return id;
}

static uint16_t api_id(struct sb_hook *hook)
{
    uint32_t id = atomic_load_explicit(&hook->api_id, memory_order_acquire);
    return (uint16_t)(id ? id : define_api(hook));
}

static bool needs_mark(const struct sb_hooked_call *call)
{
    /* Without a mark of its own, a wait for another process would be blamed on the next kernel. */
    bool waits_for_shared_event = SB_UNLIKELY(call->hook->action == SB_ACTION_EVENT_WAIT) &&
                                  call->entry.flags & SB_CALL_SHARED_EVENT;
    return SB_LIKELY(call->stream && !call->finishes_at_once && !call->is_brief) &&
           (SB_LIKELY(sb_action_enqueues(call->hook->action)) || waits_for_shared_event);
}

/* Leaves in *faults what has been added to the counts that it held. */
SB_SELDOM static void count_faults(struct sb_fault_detail *faults)
{
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) != 0)
        return;
    faults->minor_faults = (uint32_t)usage.ru_minflt - faults->minor_faults;
    faults->major_faults = (uint32_t)usage.ru_majflt - faults->major_faults;
}

static bool is_likely_to_wait(const struct sb_hooked_call *call)
{
    if (SB_LIKELY(call->stream) &&
        SB_UNLIKELY(sb_load_relaxed(&call->stream->pending_marks) >= DEEP_QUEUE_MARKS))
        return true;
    if (SB_UNLIKELY(sb_action_moves_bytes(call->hook->action)))
        return call->may_block;
    return call->hook->scope != SB_SCOPE_NOTHING || call->entry.flags & SB_CALL_FIRST_LAUNCH;
}

atomic_bool sb_expects_collective;

static bool may_be_short(const struct sb_hooked_call *call)
{
    return SB_LIKELY(call->marks && call->hook->action == SB_ACTION_KERNEL) &&
           SB_LIKELY(sb_may_leave_unmarked(call->stream)) &&
           SB_LIKELY(!(call->entry.flags & SB_CALL_FIRST_LAUNCH)) &&
           SB_LIKELY(!sb_load_relaxed(&sb_expects_collective));
}

/* A run's last launch needs a mark anyway, and a late one costs more. */
static bool is_short_and_not_last(struct sb_short_runs *runs, bool is_short)
{
    if (SB_LIKELY(is_short))
        return SB_LIKELY(++runs->open != runs->expected);
    if (runs->open)
        *runs = (struct sb_short_runs){0, runs->open, runs->open == runs->last ? runs->open : 0};
    return false;
}

/* So that no other work shares the mark of short launches, and no call waits for them unseen. */
SB_APART static void mark_earlier_launches(const struct sb_hooked_call *call, bool expects_wait)
{
    if (call->stream && call->stream->is_legacy) {
        sb_mark_late(call->stream, call->hook->action == SB_ACTION_POLL);
    } else if (call->hook->action != SB_ACTION_POLL && call->hook->action != SB_ACTION_QUERY &&
               (expects_wait || !call->on_stream)) {
        struct sb_stream *legacy = sb_current_legacy_stream();
        if (legacy)
            sb_mark_late(legacy, false);
        sb_stream_release(legacy);
    }
}

SB_HOT void sb_call_record_entry(struct sb_hooked_call *call)
{
    struct sb_hook *hook = call->hook;
    struct sb_call_record *entry = &call->entry;
    if (SB_UNLIKELY(hook->scope == SB_SCOPE_CONTEXT) && hook->action != SB_ACTION_END_CONTEXT &&
        !entry->detail.subject.context)
        sb_on_context(call, NULL);
    entry->thread = call->thread->id;
    entry->api = api_id(hook);
    uint64_t asked_ns = SB_UNLIKELY(call->thread->in_query_loop) ? sb_call_now_ns() : 0;
    uint64_t kernel = hook->action == SB_ACTION_KERNEL ? entry->detail.launch.name_string : 0;
    if (!sb_is_off(SB_PART_STACKS))
        entry->stack = sb_stack_here(&call->thread->stacks, kernel << 16 | entry->api, 0);
    if (SB_LIKELY(sb_action_enqueues(hook->action)) && !sb_is_off(SB_PART_FORWARD_LINES) &&
        (entry->forward_stack = sb_running_forward().stack))
        entry->flags |= SB_CALL_BACKWARD;
    if (SB_UNLIKELY(call->thread->in_query_loop) && sb_query_loop_absorbs(call, asked_ns))
        return;

    sb_ranges_before_call();
    call->marks = needs_mark(call) && !sb_is_off(SB_PART_MARKS);
    if (SB_LIKELY(call->marks))
        call->enqueue_ticket = sb_marks_announce(call->stream);
    if (may_be_short(call) && !sb_is_off(SB_PART_SHARED_MARKS))
        call->launch = sb_judge_launch(entry, sb_gpu_keeps_up(call->stream));
    call->may_go_unmarked = is_short_and_not_last(&call->thread->short_runs, call->launch.is_short);
    bool expects_wait = is_likely_to_wait(call);
    if (SB_UNLIKELY(!call->launch.is_short) && sb_load_relaxed(&sb_unmarked_stream_count))
        mark_earlier_launches(call, expects_wait);
    /* A mark that landed after a wait would make the stream seem busy again. */
    if (SB_UNLIKELY(expects_wait) && sb_late_marks_under_way)
        sb_await_late_marks(SB_MS);
    if (call->counts_faults)
        count_faults(&call->exit.detail.faults);
    call->jit_count = sb_load_relaxed(&sb_jit_count);
    call->number = sb_log_call(entry);
    call->thread->call_number = call->number;
    sb_thread_entered(call->thread, entry->entry_ns, expects_wait);
    sb_watcher_notify_call(expects_wait);
}

SB_HOT void sb_call_take_result(struct sb_hooked_call *call, CUresult result)
{
    call->exit.return_ns = sb_call_now_ns();
    call->thread->call_number = 0;
    call->exit.thread = call->thread->id;
    call->exit.result = result;
    uint64_t call_ns = call->exit.return_ns - call->entry.entry_ns;
    if (call->counts_faults) {
        count_faults(&call->exit.detail.faults);
        if (sb_copy_was_of_mapped_file(&call->entry.detail.copy, call_ns))
            call->exit.flags |= SB_RETURN_MAPPED_FILE;
    }
    if (SB_UNLIKELY(call->jit_count != sb_load_relaxed(&sb_jit_count)) && call->number)
        call->exit.flags |= SB_RETURN_COMPILED | sb_jit_cache_flags(call_ns);
}

SB_SELDOM static void note_unknown_stream(const struct sb_hooked_call *call)
{
    static atomic_bool noted;
    if (call->on_stream && !(call->entry.flags & SB_CALL_CAPTURED) &&
        sb_action_enqueues(call->hook->action) && !atomic_exchange(&noted, true))
        sb_log_note(SB_NOTE_MARKS_SKIPPED, 0, "the driver would not identify their stream");
}

/* While the call waited, another thread may have begun a capture. A launch into the legacy stream
 * would have failed beside one, but a call that had nothing to do, such as an empty copy, need not.
 */
static bool mark_would_disturb_capture(const struct sb_hooked_call *call)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    bool may_be_capturing =
        SB_UNLIKELY(call->exit.return_ns - call->entry.entry_ns > MARK_HELD_UP_NS) ||
        (SB_UNLIKELY(call->hook->action != SB_ACTION_KERNEL) &&
         call->stream_handle == CU_STREAM_LEGACY);
    return SB_UNLIKELY(may_be_capturing) &&
           (SB_DRIVER(stream_capturing, call->stream_handle, &capture) != CUDA_SUCCESS ||
            capture != CU_STREAM_CAPTURE_STATUS_NONE);
}

/* Returns whether it got a mark. */
static bool mark_and_write_return(struct sb_hooked_call *call, bool succeeded)
{
    struct sb_return_record *exit = &call->exit;
    struct sb_mark *mark = NULL;
    if (SB_LIKELY(call->marks && succeeded) && !mark_would_disturb_capture(call)) {
        mark = sb_mark_record(call->stream, call->stream_handle);
        uint64_t now_ns = sb_call_now_ns();
        if (SB_UNLIKELY(now_ns - exit->return_ns > MARK_HELD_UP_NS))
            exit->return_ns = now_ns;
    }
    if (SB_UNLIKELY(!mark) && call->marks)
        sb_end_enqueue(call->stream, call->enqueue_ticket, exit);
    if (SB_LIKELY(mark))
        sb_mark_publish(call->stream, mark, exit, call->enqueue_ticket, call->launch);
    else
        sb_log_append(SB_RECORD_RETURN, exit, sizeof *exit);
    return mark;
}

SB_SELDOM static void announce_driver(void)
{
    SB_NOTIFY_COLLECTORS(driver_started);
}

SB_HOT void sb_call_record_return(struct sb_hooked_call *call)
{
    if (SB_UNLIKELY(call->thread->in_query_loop || call->hook->action == SB_ACTION_POLL) &&
        sb_query_loop_goes_on(call))
        return;
    struct sb_return_record *exit = &call->exit;
    bool succeeded = SB_LIKELY(exit->result == CUDA_SUCCESS);
    if (succeeded && !call->stream)
        note_unknown_stream(call);
    if (SB_UNLIKELY(call->finishes_at_once) && succeeded && call->stream)
        exit->flags |= SB_RETURN_FINISHED;
    if (SB_UNLIKELY(call->is_brief) && succeeded && !call->finishes_at_once)
        exit->flags |= SB_RETURN_BRIEF;
    if (call->hook->action == SB_ACTION_END_CONTEXT &&
        sb_teardown_finish(&call->teardown, succeeded))
        exit->flags |= SB_RETURN_CONTEXT_ENDED;

    bool is_watched =
        (SB_LIKELY(call->may_go_unmarked && succeeded) &&
         sb_leave_unmarked(call->stream, exit, call->enqueue_ticket, call->launch.kind)) ||
        mark_and_write_return(call, succeeded);
    sb_thread_left(call->thread, exit->return_ns);
    if (SB_LIKELY(is_watched))
        sb_watcher_start();
    /* In a polling loop, the time would be taken for work of the program's between two queries. */
    if (SB_LIKELY(!call->thread->in_query_loop))
        sb_log_prefault();
    if (succeeded && call->hook->action == SB_ACTION_START_DRIVER)
        announce_driver();
}

static void end_query_loop(void)
{
    /* A signal handler may have interrupted the thread in the midst of its loop's record. */
    if (sb_this_thread.in_hook)
        return;
    sb_this_thread.in_hook = true;
    sb_query_loop_end();
    sb_this_thread.in_hook = false;
}

static void forget_thread(void)
{
    sb_query_loop_end();
    sb_release_thread_streams();
}

const struct sb_collector sb_calls_collector = {
    .thread_exited = forget_thread,
    .flush = end_query_loop,
    .stop = end_query_loop,
};
