#include "capture.h"

#include <stdlib.h>

static struct sim_capture *captures;
static atomic_uint capture_count;
static uint64_t last_id;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

bool sim_capture_any(void)
{
    return capture_count;
}

struct sim_capture *sim_capture_find(uint64_t id)
{
    struct sim_capture *capture = captures;
    while (capture && capture->id != id)
        capture = capture->next;
    return capture;
}

CUresult sim_capture_fail(struct sim_capture *capture, CUresult result)
{
    if (capture)
        capture->invalidated = true;
    return result;
}

/* A capture in a blocking stream, if `stream` is the legacy stream that would join it. */
static struct sim_capture *implicitly_joined(CUstream stream)
{
    if (!captures || stream != stream->context->legacy)
        return NULL;
    for (CUstream other = stream->context->streams; other; other = other->next)
        if (other->capture && !(other->flags & CU_STREAM_NON_BLOCKING))
            return other->capture;
    return NULL;
}

CUresult sim_capture_admit(CUstream stream)
{
    if (stream->capture && stream->capture->invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    struct sim_capture *joined = implicitly_joined(stream);
    return joined ? sim_capture_fail(joined, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

CUresult sim_capture_forbid_on(CUstream stream)
{
    if (!stream->capture)
        return CUDA_SUCCESS;
    return sim_capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult sim_capture_forbid_in(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    for (struct sim_capture *capture = captures; capture; capture = capture->next)
        if (capture->origin->context == context)
            result = sim_capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

CUresult sim_capture_check_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return result;
    for (struct sim_capture *capture = captures; capture; capture = capture->next) {
        bool forbids = pthread_equal(capture->thread, pthread_self())
                           ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                           : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                 thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (forbids)
            result = sim_capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

CUgraphNode sim_capture_add(CUstream stream, CUgraphNodeType type)
{
    CUgraphNode node = sim_graph_add(stream->capture->graph, type);
    node->after = stream->frontier;
    stream->frontier = (struct sim_node_set){0};
    sim_node_set_add(&stream->frontier, node);
    return node;
}

CUresult sim_capture_join(CUstream stream, uint64_t id, const struct sim_node_set *frontier)
{
    struct sim_capture *capture = sim_capture_find(id);
    if (!capture)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream == stream->context->legacy)
        return sim_capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture) {
        sim_capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
        return sim_capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    }
    stream->capture = capture;
    sim_node_set_merge(&stream->frontier, frontier);
    return CUDA_SUCCESS;
}

/* Returns whether the origin had joined every other stream. */
static bool release_streams(struct sim_capture *capture)
{
    bool *joined = sim_graph_ancestors(capture->graph, &capture->origin->frontier);
    bool all_joined = true;
    for (CUcontext context = sim_contexts; context; context = context->next)
        for (CUstream stream = context->streams; stream; stream = stream->next) {
            if (stream->capture != capture)
                continue;
            for (size_t i = 0; i < stream->frontier.count; i++)
                all_joined &= joined[stream->frontier.nodes[i]->index];
            sim_node_set_clear(&stream->frontier);
            stream->capture = NULL;
        }
    free(joined);
    return all_joined;
}

static CUresult finish(struct sim_capture *capture, CUgraph *out)
{
    CUresult result = release_streams(capture) ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (capture->invalidated)
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (out)
        *out = result ? NULL : capture->graph;
    if ((result || !out) && capture->owns_graph)
        sim_graph_free(capture->graph);
    struct sim_capture **link = &captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    capture_count--;
    free(capture);
    return result;
}

void sim_capture_leave(CUstream stream)
{
    if (stream->capture && stream->capture->origin == stream)
        finish(stream->capture, NULL);
    sim_node_set_clear(&stream->frontier);
    stream->capture = NULL;
}

static CUresult begin(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                      const CUgraphNode *after, size_t count)
{
    SIM_TRY(sim_stream_find(stream, &stream));
    if (stream == stream->context->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    struct sim_capture capture = {.id = ++last_id,
                                  .graph = graph ? graph : sim_graph_new(SIM_GRAPH),
                                  .owns_graph = !graph,
                                  .origin = stream,
                                  .mode = mode,
                                  .thread = pthread_self(),
                                  .next = captures};
    stream->capture = captures = sim_duplicate(&capture, sizeof capture);
    capture_count++;
    for (size_t i = 0; i < count; i++)
        sim_node_set_add(&stream->frontier, after[i]);
    return CUDA_SUCCESS;
}

static CUresult end(CUstream stream, CUgraph *out)
{
    SIM_TRY(sim_stream_find(stream, &stream));
    struct sim_capture *capture = stream->capture;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (capture->origin != stream)
        return sim_capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(capture->thread, pthread_self()))
        return sim_capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    return finish(capture, out);
}

static CUresult describe(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                         CUgraph *graph, const CUgraphNode **after, size_t *count)
{
    SIM_TRY(sim_stream_find(stream, &stream));
    if (implicitly_joined(stream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    struct sim_capture *capture = stream->capture;
    if (!capture)
        return SIM_PUT(status, CU_STREAM_CAPTURE_STATUS_NONE);
    if (id)
        *id = capture->id;
    if (graph)
        *graph = capture->graph;
    if (after)
        *after = stream->frontier.nodes;
    if (count)
        *count = stream->frontier.count;
    return SIM_PUT(status, capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

static CUresult exchange_mode(CUstreamCaptureMode *mode)
{
    if (!mode || *mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

SIM_STREAM_CALL(cuStreamBeginCapture, , 10000, (CUstream stream),
                begin(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, NULL, NULL, 0));
SIM_STREAM_CALL(cuStreamBeginCapture, _v2, 10010, (CUstream stream, CUstreamCaptureMode mode),
                begin(stream, mode, NULL, NULL, 0));
SIM_STREAM_CALL(cuStreamEndCapture, , 10000, (CUstream stream, CUgraph *out), end(stream, out));
SIM_STREAM_CALL(cuStreamIsCapturing, , 10000, (CUstream stream, CUstreamCaptureStatus *status),
                describe(stream, status, NULL, NULL, NULL, NULL));
SIM_STREAM_CALL(cuStreamGetCaptureInfo, , 10010,
                (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id),
                describe(stream, status, id, NULL, NULL, NULL));
SIM_STREAM_CALL(cuStreamGetCaptureInfo, _v2, 11030,
                (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                 const CUgraphNode **after, size_t *count),
                describe(stream, status, id, graph, after, count));
SIM_CALL(cuThreadExchangeStreamCaptureMode, , 10010, (CUstreamCaptureMode * mode),
         exchange_mode(mode));

#if CUDA_VERSION >= 12030
SIM_STREAM_CALL(cuStreamBeginCaptureToGraph, , 12030,
                (CUstream stream, CUgraph graph, const CUgraphNode *after,
                 const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode),
                sim_is(graph, SIM_GRAPH) ? begin(stream, mode, graph, after, count)
                                         : CUDA_ERROR_INVALID_VALUE);
SIM_STREAM_CALL(cuStreamGetCaptureInfo, _v3, 12030,
                (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                 const CUgraphNode **after, const CUgraphEdgeData **edges, size_t *count),
                edges ? CUDA_ERROR_NOT_SUPPORTED
                      : describe(stream, status, id, graph, after, count));
#endif
