/* Marks: untimed events recorded behind operations, and queued by stream until they are done. */
#pragma once

#include "driver/streams.h"
#include "recording/format.h"
#include "watcher/short_launches.h"

/* A stream's counts of enqueuing calls as one began. One that ended just then may seem to go on. */
struct sb_enqueue_ticket {
    uint32_t ended;
    uint32_t begun;
};

/* A mark covers all that its stream holds, so a call must know whether another thread enqueued
 * there meanwhile. It announces itself first, and ends by publishing a mark or by one of these. */
struct sb_enqueue_ticket sb_marks_announce(struct sb_stream *stream);
void sb_end_enqueue(struct sb_stream *stream, struct sb_enqueue_ticket ticket,
                    struct sb_return_record *returned);
void sb_end_enqueue_locked(struct sb_stream *stream, struct sb_enqueue_ticket ticket,
                           struct sb_return_record *returned);

static inline bool sb_enqueues_alone(const struct sb_stream *stream,
                                     struct sb_enqueue_ticket ticket)
{
    return ticket.begun == ticket.ended && stream->enqueues_begun == ticket.begun + 1;
}

/* Returns a mark that has been recorded into the stream, or NULL after noting why not. */
struct sb_mark *sb_mark_record(struct sb_stream *stream, CUstream handle);

/* Writes the call's return and queues its mark in one step, which keeps the two in one order. */
void sb_mark_publish(struct sb_stream *stream, struct sb_mark *mark,
                     struct sb_return_record *returned, struct sb_enqueue_ticket ticket,
                     struct sb_launch_verdict launch);

/* After a device fault every call in its context fails for good. The second is for a call that can
 * also fail for other reasons, and returns whether it was a fault. */
void sb_note_fault(struct sb_context *context, CUresult result);
bool sb_note_if_fault(struct sb_context *context, CUresult result);

/* Its lock covers the stream's marks and its unmarked launches. */
static inline struct sb_mark_pool *sb_pool_of(const struct sb_stream *stream)
{
    return &stream->context->pools.each[stream->id % SB_POOLS_PER_CONTEXT];
}

/* How many streams have launches that no mark covers yet; see watcher/unmarked.h. */
extern atomic_uint sb_unmarked_stream_count;

void sb_add_unmarked_locked(struct sb_stream *stream, sb_launch_kind kind);

/* Moves their kinds out of the stream, and returns their count, which leaves room for one more. */
uint16_t sb_take_unmarked_locked(struct sb_stream *stream, sb_launch_kind *kinds);

/* The mark takes over the stream's unmarked launches, and one more unless its kind is 0. */
void sb_mark_queue_locked(struct sb_stream *stream, struct sb_mark *mark, uint64_t recorded_ns,
                          struct sb_launch_verdict launch);

/* Releases that lock, and has the watcher look at the stream. */
void sb_marks_unlock_and_watch(struct sb_stream *stream);

/* The streams that have been given marks since the last call, having had none. They are linked by
 * next_watched, and the caller owns a reference to each. */
struct sb_stream *sb_marks_take_arrivals(void);

bool sb_marks_have_arrived(void);
