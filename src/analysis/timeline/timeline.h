/* One process's streams, events and operations, as its records arrive: rule 2's "what can wait for
 * what". It holds only operations that a call still to be blamed could have waited for. */
#pragma once

#include "analysis/operations/operation.h"

struct sb_stream_state {
    struct sb_op *tail;
    SB_LIST(struct sb_op *) ops;    /* those that do work, oldest first; not held */
    SB_LIST(struct sb_op *) marked; /* with those that share a later one's mark */
    size_t marked_done;             /* how many of `marked` the watcher has reported */
    size_t deepest;                 /* the most of them that were ever pending */
    uint64_t joined_legacy;         /* the sequence of the legacy stream's tail, as last followed */
    bool is_busy;                   /* it is in its context's list */
    bool is_active;                 /* it is in the timeline's list */
};

struct sb_context_state {
    uint32_t legacy_stream;
    SB_LIST(uint32_t) busy_streams; /* its green contexts' too */
    struct sb_op *barrier;          /* what cuCtxWaitEvent made all later work wait for */
};

struct sb_timeline {
    const struct sb_definitions *definitions;
    SB_LIST(struct sb_op *) ops; /* oldest first; held */
    SB_LIST(struct sb_stream_state) streams;
    SB_LIST(uint32_t) active_streams; /* those with any `ops` */
    SB_LIST(struct sb_context_state) contexts;
    struct sb_event_state *events;
    uint64_t call_count;
    uint64_t op_count;
    size_t activity_count;
};

void sb_timeline_free(struct sb_timeline *timeline);

struct sb_stream_state *sb_timeline_stream(struct sb_timeline *timeline, uint32_t stream);
uint32_t sb_timeline_device(const struct sb_timeline *timeline, uint32_t stream);

/* These return an operation that the timeline holds; the caller takes a hold of its own. */
struct sb_op *sb_timeline_enqueue(struct sb_timeline *timeline, const struct sb_call_record *call,
                                  const struct sb_op_descriptor *descriptor);
struct sb_op *sb_timeline_await_stream(struct sb_timeline *timeline, uint32_t stream,
                                       uint64_t at_ns);
struct sb_op *sb_timeline_await_event(struct sb_timeline *timeline, uint64_t event, uint64_t at_ns);
struct sb_op *sb_timeline_await_context(struct sb_timeline *timeline, uint32_t context,
                                        uint64_t at_ns);

void sb_timeline_record_event(struct sb_timeline *timeline, const struct sb_call_record *call);
void sb_timeline_forget_event(struct sb_timeline *timeline, uint64_t event);

/* `descriptor` is for a wait whose producer may be out of sight, and otherwise NULL. */
struct sb_op *sb_timeline_wait_for_event(struct sb_timeline *timeline,
                                         const struct sb_call_record *call,
                                         const struct sb_op_descriptor *descriptor);

/* Its call failed, so it becomes a join, which keeps its stream's order and does nothing. */
void sb_timeline_cancel(struct sb_timeline *timeline, struct sb_op *op);

void sb_timeline_end_stream(struct sb_timeline *timeline, uint32_t stream);

/* The operation that a call enqueued, or NULL if it is no longer held. */
struct sb_op *sb_timeline_find(const struct sb_timeline *timeline, uint64_t call_number);

/* The place in a stream's `ops` of the first that was not created before `op`. */
size_t sb_stream_position(const struct sb_stream_state *stream, const struct sb_op *op);

/* The place there of the first that was not known to have ended by that time. */
size_t sb_stream_first_ending_after(const struct sb_stream_state *stream, uint64_t time_ns);

/* Brings the range of each join, and of each brief operation, up to date with its predecessors'. */
void sb_timeline_settle_joins(struct sb_timeline *timeline);

/* Lets go of each operation for which `retire` returns true, and of its edges. */
void sb_timeline_sweep(struct sb_timeline *timeline, bool (*retire)(struct sb_op *, void *),
                       void *data);
