/* The steps of every wrapper, which put a call and its return on record and mark its work. */
#pragma once

#include "core/log.h"
#include "core/parts.h"
#include "cuda/hooked_call.h"

#include <cuda.h>
#include <string.h>

/* Whether any launch may now be one of NCCL's, which always has a mark to itself. */
extern atomic_bool sb_expects_collective;

/* The parts of the four steps below that are not in each wrapper. */
bool sb_call_admit(struct sb_thread *thread);
void sb_call_record_entry(struct sb_hooked_call *call);
void sb_call_take_result(struct sb_hooked_call *call, CUresult result);
void sb_call_record_return(struct sb_hooked_call *call);

#define SB_IN_WRAPPER static inline __attribute__((always_inline))

/* In one piece it would be a string instruction, which takes longer to start than these to end. */
SB_IN_WRAPPER void sb_call_clear(struct sb_hooked_call *call)
{
#pragma GCC unroll 8
    for (size_t at = 0; at < sizeof *call; at += SB_CACHE_LINE_BYTES)
        memset((char *)call + at, 0,
               sizeof *call - at < SB_CACHE_LINE_BYTES ? sizeof *call - at : SB_CACHE_LINE_BYTES);
}

/* Returns false if the call is to pass through unseen: the recording has stopped, or the thread is
 * already inside a hook. Otherwise the other three must follow, around the real call. */
SB_IN_WRAPPER bool sb_call_begin(struct sb_hooked_call *call, struct sb_hook *hook,
                                 enum sb_variant variant)
{
    struct sb_thread *thread = &sb_this_thread;
    if (SB_UNLIKELY(thread->in_hook) || sb_is_off(SB_PART_CALLS))
        return false;
    thread->in_hook = true;
    /* A thread gets its slot only once the recording has begun. */
    if (SB_UNLIKELY(!thread->slot || !sb_load_relaxed(&sb_log_is_open)) && !sb_call_admit(thread)) {
        thread->in_hook = false;
        return false;
    }
    sb_call_clear(call);
    call->hook = hook;
    call->variant = variant;
    call->thread = thread;
    call->saved_errno = *thread->own_errno;
    return true;
}

SB_IN_WRAPPER void sb_call_enter(struct sb_hooked_call *call)
{
    if (SB_LIKELY(!call->unrecorded))
        sb_call_record_entry(call);
    *sb_this_thread.own_errno = call->saved_errno;
}

SB_IN_WRAPPER void sb_call_returned(struct sb_hooked_call *call, CUresult result)
{
    call->saved_errno = *sb_this_thread.own_errno;
    if (SB_LIKELY(!call->unrecorded))
        sb_call_take_result(call, result);
}

SB_IN_WRAPPER void sb_call_end(struct sb_hooked_call *call)
{
    if (SB_LIKELY(!call->unrecorded))
        sb_call_record_return(call);
    sb_this_thread.in_hook = false;
    *sb_this_thread.own_errno = call->saved_errno;
}
