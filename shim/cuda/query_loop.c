#include "cuda/query_loop.h"

#include "core/call_clock.h"
#include "core/log.h"
#include "core/threads.h"

/* A bare loop comes round within this, even in Python. Only longer gaps need the CPU clock, which
 * is a system call. */
#define TIGHT_GAP_NS (12 * SB_US)

/* A compiler may give a loop's first query an address of its own. Two places that ask further apart
 * than this are more likely separate checks, with input or output between them. */
#define LONGEST_FIRST_SLEEP_NS (100 * SB_MS)

/* Going to sleep and waking up takes less CPU time than this. */
#define SURELY_WORK_NS (250 * SB_US)

/* A loop may look at a counter or at free memory as it waits. More is what the thread is about. */
#define LARGEST_LOOK_BYTES 4096
#define LONGEST_LOOK_NS SB_MS

/* Gaps of up to this part of a loop are put down to interrupts. */
#define LOOP_PER_GAP 8

#define LOOP_MEMORY 16

struct loop_memory {
    uint32_t items[LOOP_MEMORY];
    unsigned count;
};

struct query_loop {
    bool open;                    /* a piece is on record, with no return yet */
    bool follows;                 /* the thread did no work between the last piece and this */
    bool resumes;                 /* and this one repeats a question of an earlier one */
    bool saw_completion;          /* the last query found done what had not been */
    uint64_t start_ns;            /* 0 until it hears "not ready" */
    struct sb_return_record last; /* how the piece ends if no further query joins it */
    struct loop_memory not_ready;
    struct loop_memory answered;
    struct loop_memory stacks;
    uint64_t checkpoint_ns;
    uint64_t checkpoint_cpu_ns;
    uint64_t worked_ns;
    uint64_t looking_since_ns;
    uint64_t looked_ns; /* in other calls, since the last query */
};

static _Thread_local struct query_loop own_loop;

static bool remembers(const struct loop_memory *memory, uint32_t item)
{
    for (unsigned i = 0; i < memory->count; i++)
        if (memory->items[i] == item)
            return true;
    return false;
}

static bool may_have_seen(const struct loop_memory *memory, uint32_t item)
{
    return memory->count == LOOP_MEMORY || remembers(memory, item);
}

static void remember(struct loop_memory *memory, uint32_t item)
{
    if (!may_have_seen(memory, item))
        memory->items[memory->count++] = item;
}

/* Returns whether the item was there. */
static bool forget(struct loop_memory *memory, uint32_t item)
{
    for (unsigned i = 0; i < memory->count; i++) {
        if (memory->items[i] == item) {
            memory->items[i] = memory->items[--memory->count];
            return true;
        }
    }
    return false;
}

/* Cut to 32 bits, since a loop is thread-local and there is little such space. */
static uint32_t subject_of(const struct sb_hooked_call *call)
{
    uint64_t event = call->entry.detail.subject.handle;
    return call->on_stream ? call->entry.stream : (uint32_t)(event ^ event >> 32);
}

static bool was_asked_about(const struct query_loop *loop, uint32_t subject)
{
    return remembers(&loop->not_ready, subject) || remembers(&loop->answered, subject);
}

static bool only_looks(const struct sb_hooked_call *call)
{
    const struct sb_copy_detail *copy = &call->entry.detail.copy;
    enum sb_action action = call->hook->action;
    if (action != SB_ACTION_COPY)
        return action == SB_ACTION_QUERY || action == SB_ACTION_SYNCHRONIZE ||
               action == SB_ACTION_EVENT_ELAPSED;
    return copy->bytes <= LARGEST_LOOK_BYTES && (copy->destination_kind == SB_MEMORY_PAGEABLE ||
                                                 copy->destination_kind == SB_MEMORY_PINNED);
}

/* Interrupts lengthen a gap now and then, so one busy gap ends a loop only if it is long, or if
 * such gaps are a good part of the loop. */
static bool worked_in_gap(struct query_loop *loop, uint64_t now_ns)
{
    uint64_t gap_ns = now_ns - loop->last.return_ns - loop->looked_ns;
    uint64_t cpu_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t used_ns = cpu_ns - loop->checkpoint_cpu_ns;
    uint64_t polled_ns = loop->last.return_ns - loop->checkpoint_ns + loop->looked_ns;
    uint64_t work_ns = used_ns > polled_ns ? used_ns - polled_ns : 0;
    loop->checkpoint_ns = now_ns;
    loop->checkpoint_cpu_ns = cpu_ns;
    if (work_ns < gap_ns / 2 && work_ns < SURELY_WORK_NS)
        return false;
    loop->worked_ns += work_ns;
    return work_ns > 4 * SURELY_WORK_NS ||
           loop->worked_ns > (now_ns - loop->start_ns) / LOOP_PER_GAP;
}

static bool is_next_query(struct query_loop *loop, const struct sb_hooked_call *call,
                          uint64_t gap_ns)
{
    /* Code that runs for the first time is slow, and the loop may have a next thing to ask about.
     */
    if (gap_ns <= (loop->saw_completion ? SURELY_WORK_NS : TIGHT_GAP_NS))
        return true;
    bool is_same_loop =
        may_have_seen(&loop->stacks, call->entry.stack) ||
        (gap_ns < LONGEST_FIRST_SLEEP_NS && was_asked_about(loop, subject_of(call)));
    /* The thread may have lost its core on the way to that next thing. The two pieces are joined
     * only if the second goes on to repeat a question of the first. */
    bool may_be_held_up = loop->saw_completion && !was_asked_about(loop, subject_of(call)) &&
                          gap_ns <= (loop->last.return_ns - loop->start_ns) / LOOP_PER_GAP;
    return ((loop->not_ready.count && is_same_loop) || may_be_held_up) &&
           !worked_in_gap(loop, sb_call_now_ns());
}

static void end_piece(struct sb_thread *thread)
{
    if (!own_loop.open)
        return;
    own_loop.open = false;
    sb_log_append(SB_RECORD_RETURN, &own_loop.last, sizeof own_loop.last);
    sb_thread_left(thread, own_loop.last.return_ns);
}

SB_APART bool sb_query_loop_absorbs(struct sb_hooked_call *call, uint64_t asked_ns)
{
    struct query_loop *loop = &own_loop;
    if (call->hook->action != SB_ACTION_POLL) {
        end_piece(call->thread);
        call->thread->in_query_loop = loop->not_ready.count && only_looks(call);
        loop->looking_since_ns = asked_ns;
        return false;
    }
    uint64_t gap_ns = asked_ns - loop->last.return_ns - loop->looked_ns;
    bool is_next = is_next_query(loop, call, gap_ns);
    loop->looked_ns = 0;
    loop->saw_completion = false;
    if (is_next && loop->open) {
        loop->resumes |= loop->follows && remembers(&loop->answered, subject_of(call));
        return true;
    }
    end_piece(call->thread);
    loop->follows = is_next;
    if (!is_next)
        loop->start_ns = 0;
    loop->resumes = is_next && loop->start_ns && may_have_seen(&loop->stacks, call->entry.stack) &&
                    was_asked_about(loop, subject_of(call));
    /* What was done when first asked about may be asked about again on each turn of a loop. */
    call->thread->in_query_loop =
        is_next || (!loop->not_ready.count && gap_ns < LONGEST_FIRST_SLEEP_NS);
    return false;
}

static void take_not_ready(struct query_loop *loop, const struct sb_hooked_call *call)
{
    if (!loop->not_ready.count) {
        loop->start_ns = loop->checkpoint_ns = call->exit.return_ns;
        loop->checkpoint_cpu_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        loop->worked_ns = 0;
    }
    forget(&loop->answered, subject_of(call));
    remember(&loop->not_ready, subject_of(call));
    loop->open = true;
    loop->last = call->exit;
}

static void take_ready(struct query_loop *loop, const struct sb_hooked_call *call)
{
    /* A loop over several events keeps asking about those that are done. */
    loop->saw_completion = forget(&loop->not_ready, subject_of(call));
    remember(&loop->answered, subject_of(call));
    loop->open &= !loop->saw_completion;
    loop->last.flags = call->exit.flags;
    loop->last.return_ns = call->exit.return_ns;
    loop->last.detail.poll.polls = call->exit.detail.poll.polls;
}

SB_APART bool sb_query_loop_goes_on(struct sb_hooked_call *call)
{
    struct query_loop *loop = &own_loop;
    if (call->hook->action != SB_ACTION_POLL) {
        loop->looked_ns += call->exit.return_ns - loop->looking_since_ns;
        call->thread->in_query_loop = loop->looked_ns < LONGEST_LOOK_NS;
        return false;
    }
    if (!call->thread->in_query_loop)
        *loop = (struct query_loop){0};
    call->thread->in_query_loop = true;
    uint32_t polls = loop->open ? loop->last.detail.poll.polls : 0;
    call->exit.flags |= loop->resumes ? SB_RETURN_LOOP_RESUMED : 0;
    call->exit.detail.poll = (struct sb_poll_detail){
        .event = call->entry.detail.subject.handle,
        .stream = call->entry.stream,
        .polls = polls + (polls < UINT32_MAX),
    };

    remember(&loop->stacks, call->entry.stack);
    if (call->exit.result == CUDA_ERROR_NOT_READY)
        take_not_ready(loop, call);
    else if (call->exit.result == CUDA_SUCCESS)
        take_ready(loop, call);
    else
        call->thread->in_query_loop = loop->open = false;
    if (!loop->open)
        return false;
    sb_store_relaxed(&call->thread->slot->polling, true);
    sb_store_relaxed(&call->thread->slot->active_ns, call->exit.return_ns);
    return true;
}

void sb_query_loop_end(void)
{
    end_piece(&sb_this_thread);
    sb_this_thread.in_query_loop = false;
}
