/* The program's contexts. */
#pragma once

#include "driver/mark_pool.h"

#include <cuda.h>

/* A mark in the legacy stream would order the blocking streams' work, and break their captures. */
enum sb_blocking_streams {
    SB_NO_BLOCKING_STREAMS,
    SB_FIRST_BLOCKING_STREAM, /* is about to get its first call */
    SB_HAS_BLOCKING_STREAMS,
};

/* Never freed, since streams and the watcher may point to one long after it has ended. */
struct sb_context {
    uint32_t id;
    CUcontext handle;
    CUdevice device;
    struct sb_context *_Atomic parent; /* of a green context */
    bool yields;                       /* see SB_CONTEXT_YIELDS */
    atomic_bool created;               /* by cuCtxCreate, and so not a primary context */
    atomic_bool wants_timestamps;      /* for the watcher's last look before a suspension */
    atomic_int suspensions;            /* while above 0, a call that may end it is under way */
    atomic_bool ended;
    atomic_bool faulted;
    _Atomic enum sb_blocking_streams blocking_streams;
    _Atomic unsigned long long legacy_driver_id;
    struct sb_context *next_live;

    atomic_bool noted_skip; /* of a mark */
    struct sb_mark_pools pools;
};

/* Returns the context, which is on record, or NULL. A NULL handle is the current context. */
struct sb_context *sb_context_of(CUcontext handle);
struct sb_context *sb_green_context_of(CUcontext handle, CUcontext primary);

/* Returns the ordinary handle that stands for a green context, or NULL. */
CUcontext sb_green_handle(void *green);

void sb_context_created(CUcontext handle);
void sb_green_created(void *green, CUdevice device);

/* These two add nothing. The second is a guess, for when no retain has shown the handle. */
struct sb_context *sb_context_find(CUcontext handle);
struct sb_context *sb_context_like_primary(CUdevice device);

/* Frees their marks too. sb_streams_forget_ended calls it. */
void sb_contexts_forget_ended(void);

/* False before the first context, and in a forked child. */
bool sb_contexts_are_ours(void);

static inline bool sb_context_has_ended(const struct sb_context *context)
{
    return SB_UNLIKELY(context->ended) || (SB_UNLIKELY(context->parent) && context->parent->ended);
}

/* Whether its events may be used. Ending sets `ended` before it lifts the suspension, so the
 * two are read in the other order. */
static inline bool sb_context_is_usable(const struct sb_context *context)
{
    return SB_LIKELY(!context->suspensions) &&
           !(SB_UNLIKELY(context->parent) && context->parent->suspensions) &&
           !sb_context_has_ended(context);
}
