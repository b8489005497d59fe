/* Contexts, and each thread's stack of them. */
#pragma once

#include "object.h"
#include "timeline.h"

/* cuda.h has this from 12.4 on. */
typedef struct CUgreenCtx_st *CUgreenCtx;

struct CUctx_st {
    struct sim_object object;
    /* 0 once destroyed. A primary context keeps its handle and comes back under a new id. */
    _Atomic uint64_t id;
    _Atomic CUresult fault;
    CUdevice device;
    unsigned flags;
    bool is_primary;
    bool is_ending;
    unsigned retains;
    size_t limits[CU_LIMIT_MAX];
    CUstream legacy;
    CUstream streams;
    /* The work of destroyed streams, which runs on. */
    struct sim_moment orphaned;
    struct sim_moment orphaned_blocking;
    /* What all later work waits for, after cuCtxWaitEvent. */
    struct sim_moment barrier;
    /* The end of the last pageable copy, under SIMCUDA_STAGING_LOCK. */
    struct sim_moment staging;
    CUcontext next;
};

struct CUgreenCtx_st {
    struct sim_object object;
    CUcontext primary;
    CUstream default_stream;
    struct sim_moment barrier;
};

extern CUcontext sim_contexts;

/* The green context that the handle, or the current one for NULL, stands for; otherwise NULL. */
CUgreenCtx sim_green_context(CUcontext handle);
/* The given context, or the current one for NULL, even if it has faulted. */
CUresult sim_context_find(CUcontext handle, CUcontext *out);
/* The current context, if it can take work. */
CUresult sim_context_use(CUcontext *out);
/* Joins to `moment` all work in the context, or only that of one of its green contexts. */
void sim_context_join(CUcontext context, CUgreenCtx green, struct sim_moment *moment);
CUresult sim_context_await(CUcontext context);
/* Aborts if the context in which a stream or event was made is gone. */
void sim_context_require(CUcontext context, uint64_t id, const char *what);

static inline CUresult sim_check_device(CUdevice device)
{
    return device >= 0 && device < sim_settings.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}
