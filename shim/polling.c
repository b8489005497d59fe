#include "polling.h"

#include "call.h"
#include "log.h"
#include "threads.h"

/* A bare loop comes round within this, even in Python. Only longer gaps need the CPU clock, which
 * is a system call. */
#define TIGHT_GAP_NS (12 * SB_US)

/* A compiler may give a loop's first query an address of its own. Two places that ask further apart
 * than this are more likely separate checks, with input or output between them. */
#define LONGEST_FIRST_SLEEP_NS (100 * SB_MS)

/* Going to sleep and waking up takes less CPU time than this. */
#define SURELY_WORK_NS (250 * SB_US)

static bool remembers(const struct sb_loop_memory *memory, uint64_t item)
{
    for (unsigned i = 0; i < memory->count && i < SB_LOOP_MEMORY; i++)
        if (memory->items[i] == item)
            return true;
    return memory->count > SB_LOOP_MEMORY;
}

static void remember(struct sb_loop_memory *memory, uint64_t item)
{
    if (remembers(memory, item))
        return;
    if (memory->count < SB_LOOP_MEMORY)
        memory->items[memory->count] = item;
    memory->count++;
}

static uint64_t subject_of(const struct sb_call *call)
{
    return call->on_stream ? call->entry.stream : call->entry.detail.subject.handle;
}

/* Interrupts lengthen a gap now and then, so one busy gap ends a loop only if it is long, or if
 * such gaps are a good part of the loop. */
static bool worked_in_gap(struct sb_polling_loop *loop, uint64_t now_ns)
{
    uint64_t gap_ns = now_ns - loop->last.return_ns;
    uint64_t cpu_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t used_ns = cpu_ns - loop->checkpoint_cpu_ns;
    uint64_t polled_ns = loop->last.return_ns - loop->checkpoint_ns;
    uint64_t work_ns = used_ns > polled_ns ? used_ns - polled_ns : 0;
    loop->checkpoint_ns = now_ns;
    loop->checkpoint_cpu_ns = cpu_ns;
    if (work_ns < gap_ns / 2 && work_ns < SURELY_WORK_NS)
        return false;
    loop->worked_ns += work_ns;
    return work_ns > 4 * SURELY_WORK_NS || loop->worked_ns > (now_ns - loop->start_ns) / 8;
}

bool sb_polling_absorbs(struct sb_call *call, uint64_t asked_ns)
{
    struct sb_polling_loop *loop = &call->thread->loop;
    if (!loop->open)
        return false;
    if (call->hook->action == SB_ACTION_POLL) {
        uint64_t gap_ns = asked_ns - loop->last.return_ns;
        bool is_same_loop =
            remembers(&loop->stacks, call->entry.stack) ||
            (gap_ns < LONGEST_FIRST_SLEEP_NS && remembers(&loop->not_ready, subject_of(call)));
        if (gap_ns <= TIGHT_GAP_NS || (is_same_loop && !worked_in_gap(loop, sb_now_ns())))
            return true;
    }
    sb_polling_end(call->thread);
    return false;
}

bool sb_polling_goes_on(struct sb_call *call)
{
    if (call->hook->action != SB_ACTION_POLL)
        return false;
    struct sb_polling_loop *loop = &call->thread->loop;
    uint64_t subject = subject_of(call);
    bool is_ready = call->exit.result == CUDA_SUCCESS;
    uint32_t polls = loop->open ? loop->last.detail.poll.polls : 0;
    call->exit.detail.poll = (struct sb_poll_detail){
        .event = call->entry.detail.subject.handle,
        .stream = call->entry.stream,
        .polls = polls + (polls < UINT32_MAX),
    };

    if (call->exit.result == CUDA_ERROR_NOT_READY) {
        if (!loop->open)
            *loop = (struct sb_polling_loop){
                .open = true,
                .start_ns = call->entry.entry_ns,
                .checkpoint_ns = call->exit.return_ns,
                .checkpoint_cpu_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID),
            };
        remember(&loop->not_ready, subject);
        loop->last = call->exit;
    } else if (loop->open && is_ready && !remembers(&loop->not_ready, subject)) {
        /* A loop over several events keeps asking about those that are done. */
        loop->last.return_ns = call->exit.return_ns;
        loop->last.detail.poll.polls = call->exit.detail.poll.polls;
    } else {
        loop->open = false;
        return false;
    }
    remember(&loop->stacks, call->entry.stack);
    sb_store_relaxed(&call->thread->slot->polling, true);
    sb_store_relaxed(&call->thread->slot->active_ns, call->exit.return_ns);
    return true;
}

void sb_polling_end(struct sb_thread *thread)
{
    if (!thread->loop.open)
        return;
    thread->loop.open = false;
    sb_log_append(SB_RECORD_RETURN, &thread->loop.last, sizeof thread->loop.last);
    sb_thread_left(thread, thread->loop.last.return_ns);
}
