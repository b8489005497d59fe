/* The program's streams, known by the driver's ids, since handles are reused. */
#pragma once

#include "driver/contexts.h"

struct sb_stream_key {
    unsigned long long driver_id;
    CUcontext default_of; /* for a default stream, whose handle depends on the current context */
};

struct sb_stream {
    struct sb_stream_key key;
    uint32_t id;
    bool is_legacy;
    bool is_blocking; /* it is ordered with the legacy one */
    struct sb_context *context;
    atomic_uint references; /* the table's, threads' and the watcher's */
    atomic_bool forgotten;
    UT_hash_handle hh;

    /* The rest is the watcher's queue of marks. Calls append under their pool's lock; only the
     * watcher removes. */
    _Atomic uint32_t enqueues_begun;
    _Atomic uint32_t enqueues_ended; /* under the lock, which spares it an atomic addition */
    struct sb_mark *_Atomic oldest_mark;
    struct sb_mark *newest_mark;
    _Atomic uint32_t pending_marks;
    bool watched;
    struct sb_stream *next_watched;
    uint64_t seen_pending_ns;
    uint32_t old_marks; /* pending now, and at the end of the poll before */
    bool keeps_up;      /* few marks were left pending when some were last retired */
    uint64_t retired_ns;
    _Atomic uint8_t calm_polls; /* in a row, that found no mark that had been pending for long */

    /* The launches since its newest mark, under the same lock; see watcher/unmarked.h. */
    struct sb_launch_group unmarked;
    _Atomic uint32_t unmarked_changes;
    _Atomic uint64_t last_unmarked_ns;
};

/* Returns the stream, which is on record, or NULL. *latest is the calling thread's reference to the
 * stream that it used last, and is moved to this one. Default streams are resolved for that thread.
 * The handle must be neither 0 nor capturing. */
struct sb_stream *sb_stream_use(CUstream handle, struct sb_stream **latest);
void sb_stream_release(struct sb_stream *stream);

/* Returns the stream, which may be NULL, if it is the current context's legacy one. That lasts as
 * long as its context, so the driver is asked nothing about it, and any capture is left alone. */
struct sb_stream *sb_stream_if_current_legacy(struct sb_stream *stream);

/* Returns a reference to the current context's legacy stream, or NULL if that has had no call. */
struct sb_stream *sb_current_legacy_stream(void);

/* Between these two calls, a stream's work goes into a graphics API's command list and does not
 * run. The driver does not promise to call that a capture. */
void sb_graphics_capture(CUstream handle, bool begins);
bool sb_graphics_captures(CUstream handle);

/* Before the stream is destroyed. Its pending marks are still watched to their end. */
void sb_stream_forget(CUstream handle);
void sb_stream_forget_key(const struct sb_stream_key *key);

/* Forgets the contexts that have ended, with their streams and marks. */
void sb_streams_forget_ended(void);
