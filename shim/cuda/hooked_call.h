/* One hooked call, from its wrapper's first line to its last, and what it is about. */
#pragma once

#include "core/threads.h"
#include "cuda/hook.h"
#include "driver/streams.h"
#include "watcher/marks.h"

#include <cuda.h>

/* A primary context takes its green ones with it. */
struct sb_context_teardown {
    struct sb_context *destroyed;
    struct sb_context *released; /* a primary context, which ends if that was its last retain */
    struct sb_primary *primary;  /* of a release, even one that is surely not the last */
};

struct sb_hooked_call {
    /* Aligned, so that no store that clears a call crosses a cache line. */
    _Alignas(16) struct sb_call_record entry;
    struct sb_return_record exit;
    uint64_t number;
    bool unrecorded;
    bool on_stream;        /* though entry.stream may be 0, if it is capturing or is no stream */
    bool finishes_at_once; /* a copy that is done when the call returns */
    bool is_brief;         /* too few bytes to be worth a mark */
    bool may_block;        /* a copy of host memory that the driver may not just enqueue */
    bool counts_faults;
    struct sb_stream *stream;
    CUstream stream_handle; /* never 0, so that it means the same to either variant */
    bool marks;
    struct sb_launch_verdict launch;
    bool may_go_unmarked;
    struct sb_enqueue_ticket enqueue_ticket;
    unsigned jit_count;
    struct sb_context_teardown teardown;
    struct sb_hook *hook;
    struct sb_thread *thread;
    enum sb_variant variant;
    int saved_errno;
};

/* Before the real call, these say what the call is about. */
void sb_on_stream(struct sb_hooked_call *call, CUstream stream);
void sb_on_context(struct sb_hooked_call *call, CUcontext context); /* NULL is the current one */
void sb_on_allocation(struct sb_hooked_call *call, CUdeviceptr address);

/* Nothing is recorded, but the shim must know of a stream before it captures. */
void sb_on_capture(struct sb_hooked_call *call, CUstream stream);

static inline void sb_on_bytes(struct sb_hooked_call *call, size_t bytes)
{
    call->entry.detail.subject.bytes = bytes;
}

static inline void sb_on_question(struct sb_hooked_call *call, uint64_t question)
{
    call->entry.detail.subject.handle = question;
}

static inline void sb_leave_unrecorded(struct sb_hooked_call *call)
{
    call->unrecorded = true;
}

/* At the calling thread's end: gives up the streams that it used last. */
void sb_release_thread_streams(void);
