/* The program's streams, known by the driver's ids, since handles are reused. */
#pragma once

#include "contexts.h"

struct sb_stream_key {
    unsigned long long driver_id;
    CUcontext default_of; /* for a default stream, whose handle depends on the current context */
};

struct sb_stream {
    struct sb_stream_key key;
    uint32_t id;
    struct sb_context *context;
    atomic_uint references; /* the table's, each call's, and the watcher's */
    UT_hash_handle hh;

    /* marks.c's. Calls append under the context's mark_lock; only the watcher removes. */
    _Atomic uint64_t enqueuers;
    struct sb_mark *_Atomic oldest_mark;
    struct sb_mark *newest_mark;
    bool watched;
    struct sb_stream *next_watched;
    uint64_t seen_pending_ns;
};

/* Returns a reference to the stream, which is on record, or NULL. Default streams are resolved for
 * the calling thread. The handle must be neither 0 nor capturing. */
struct sb_stream *sb_stream_acquire(CUstream handle);
void sb_stream_release(struct sb_stream *stream);

/* Before the stream is destroyed. Its pending marks are still watched to their end. */
void sb_stream_forget(CUstream handle);
void sb_streams_forget_ended(void);
