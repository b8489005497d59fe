/* Streams: their order, the legacy stream's joins and the launch queue. */
#pragma once

#include "context.h"
#include "graph.h"

struct CUstream_st {
    struct sim_object object;
    CUcontext context;
    uint64_t context_id;
    CUgreenCtx green;
    uint64_t id;
    unsigned flags;
    int priority;
    const void *owner; /* the thread, for a per-thread stream */
    struct sim_moment tail;
    struct sim_moment *queue; /* a ring of the ends of the latest operations */
    size_t queue_oldest;
    struct sim_capture *capture;
    struct sim_node_set frontier; /* what the next captured node depends on */
    CUstream next;
};

CUstream sim_stream_new(CUcontext context, unsigned flags);
/* Leaves the context's streams behind as handles whose use aborts. */
void sim_streams_abandon(CUcontext context);

/* Resolves the default streams, and checks the handle. */
CUresult sim_stream_find(CUstream handle, CUstream *out);
/* The same, for a call that gives the stream work or waits for it. */
CUresult sim_stream_use(CUstream handle, CUstream *out);
/* Makes the tail follow what the stream joins implicitly. */
void sim_stream_order(CUstream stream);
/* Waits for room in the queue, then orders the stream. Move the tail, then commit. */
CUresult sim_stream_reserve(CUstream stream);
void sim_stream_commit(CUstream stream);
/* Enqueues the work, or captures it as a node of that type. */
CUresult sim_stream_enqueue(CUstream handle, CUgraphNodeType type, const struct sim_work *work);
/* For stream-ordered calls whose work is not modelled. */
CUresult sim_stream_enqueue_nothing(CUstream handle);
CUresult sim_stream_await(CUstream stream);
