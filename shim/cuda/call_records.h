/* One hooked call, from its wrapper's first line to its last. */
#pragma once

#include "core/log.h"
#include "core/threads.h"
#include "cuda/context_teardown.h"
#include "cuda/hooks/hooks.h"
#include "driver/streams.h"

#include <cuda.h>
#include <string.h>

struct sb_call {
    struct sb_hook *hook;
    enum sb_variant variant;
    struct sb_thread *thread;
    struct sb_call_record entry;
    struct sb_return_record exit;
    uint64_t number;
    int saved_errno;
    bool unrecorded;
    bool on_stream;        /* though entry.stream may be 0, if it is capturing or is no stream */
    bool finishes_at_once; /* a copy that is done when the call returns */
    bool is_brief;         /* too few bytes to be worth a mark */
    bool may_block;        /* a copy of host memory that the driver may not just enqueue */
    bool counts_faults;
    struct sb_stream *stream;
    CUstream stream_handle; /* never 0, so that it means the same to either variant */
    bool marks;
    uint64_t enqueue_ticket;
    unsigned jit_count;
    struct sb_context_ending ending;
};

/* The parts of the four steps below that are not in each wrapper. */
bool sb_call_admit(struct sb_thread *thread);
void sb_call_record_entry(struct sb_call *call);
void sb_call_take_result(struct sb_call *call, CUresult result);
void sb_call_record_return(struct sb_call *call);

#define SB_IN_WRAPPER static inline __attribute__((always_inline))

/* Returns false if the call is to pass through unseen: the recording has stopped, or the thread is
 * already inside a hook. Otherwise the other three must follow, around the real call. */
SB_IN_WRAPPER bool sb_call_begin(struct sb_call *call, struct sb_hook *hook,
                                 enum sb_variant variant)
{
    struct sb_thread *thread = &sb_this_thread;
    if (SB_UNLIKELY(thread->in_hook))
        return false;
    thread->in_hook = true;
    /* A thread gets its slot only once the recording has begun. */
    if (SB_UNLIKELY(!thread->slot || !sb_load_relaxed(&sb_log_is_open)) && !sb_call_admit(thread)) {
        thread->in_hook = false;
        return false;
    }
    memset(call, 0, sizeof *call);
    call->hook = hook;
    call->variant = variant;
    call->thread = thread;
    call->saved_errno = *thread->own_errno;
    return true;
}

SB_IN_WRAPPER void sb_call_enter(struct sb_call *call)
{
    if (SB_LIKELY(!call->unrecorded))
        sb_call_record_entry(call);
    *sb_this_thread.own_errno = call->saved_errno;
}

SB_IN_WRAPPER void sb_call_returned(struct sb_call *call, CUresult result)
{
    call->saved_errno = *sb_this_thread.own_errno;
    if (SB_LIKELY(!call->unrecorded))
        sb_call_take_result(call, result);
}

SB_IN_WRAPPER void sb_call_end(struct sb_call *call)
{
    if (SB_LIKELY(!call->unrecorded))
        sb_call_record_return(call);
    sb_this_thread.in_hook = false;
    *sb_this_thread.own_errno = call->saved_errno;
}

/* Between begin and enter, these say what the call is about. */
void sb_on_stream(struct sb_call *call, CUstream stream);
void sb_on_context(struct sb_call *call, CUcontext context); /* NULL is the current one */
void sb_on_allocation(struct sb_call *call, CUdeviceptr address);

static inline void sb_on_bytes(struct sb_call *call, size_t bytes)
{
    call->entry.detail.subject.bytes = bytes;
}

static inline void sb_on_question(struct sb_call *call, uint64_t question)
{
    call->entry.detail.subject.handle = question;
}

static inline void sb_leave_unrecorded(struct sb_call *call)
{
    call->unrecorded = true;
}
