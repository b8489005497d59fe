/* Stream capture, and the calls that invalidate it. */
#pragma once

#include "stream.h"

struct sim_capture {
    uint64_t id;
    CUgraph graph;
    bool owns_graph;
    CUstream origin;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalidated;
    struct sim_capture *next;
};

/* Needs no lock. */
bool sim_capture_any(void);
/* NULL once it has ended. */
struct sim_capture *sim_capture_find(uint64_t id);
/* Invalidates the capture, if there is one, and returns `result`. */
CUresult sim_capture_fail(struct sim_capture *capture, CUresult result);

/* Each of these fails, and invalidates the captures concerned, if the call is not allowed. */
CUresult sim_capture_admit(CUstream stream);
CUresult sim_capture_forbid_on(CUstream stream);
CUresult sim_capture_forbid_in(CUcontext context);
CUresult sim_capture_check_unsafe_call(void);

CUgraphNode sim_capture_add(CUstream stream, CUgraphNodeType type);
/* The stream waits for an event that was recorded in a capture. */
CUresult sim_capture_join(CUstream stream, uint64_t id, const struct sim_node_set *frontier);
/* The stream is about to go. */
void sim_capture_leave(CUstream stream);
