/* The program's contexts, and their ends: our events die with them. */
#pragma once

#include "spin_lock.h"

#include <cuda.h>

/* Never freed, since streams and the watcher may point to one long after it has ended. */
struct sb_context {
    uint32_t id;
    CUcontext handle;
    CUdevice device;
    struct sb_context *parent; /* of a green context */
    bool gentle;               /* see SB_CONTEXT_GENTLE */
    atomic_bool created;       /* by cuCtxCreate, and so not a primary context */
    atomic_bool wants_stamps;  /* for the watcher's last look before a suspension */
    atomic_int suspensions;    /* while above 0, a call that may end it is under way */
    atomic_bool ended;
    atomic_bool faulted;
    struct sb_context *next_live;

    /* marks.c's: the lock covers the pool and the queues of the context's streams. */
    char apart[64]; /* from the fields above, which are only read */
    struct sb_spin_lock mark_lock;
    struct sb_mark *free_marks;
    unsigned mark_count;
    atomic_bool noted_skip;
};

/* A call that may end contexts. A primary context takes its green ones with it. */
struct sb_context_ending {
    struct sb_context *destroyed;
    struct sb_context *released; /* a primary context, which ends if that was its last retain */
};

struct sb_call;

/* Returns the context, which is on record, or NULL. A NULL handle is the current context. */
struct sb_context *sb_context_of(CUcontext handle);
struct sb_context *sb_green_context_of(CUcontext handle, CUcontext primary);

/* Returns the ordinary handle that stands for a green context, or NULL. */
CUcontext sb_green_handle(void *green);

void sb_context_created(CUcontext handle);
void sb_primary_retained(CUdevice device);

/* Before the real call: these stop the watcher from touching the context's events. */
void sb_context_destroy(struct sb_call *call, CUcontext handle);
void sb_green_destroy(struct sb_call *call, void *green);
void sb_primary_reset(struct sb_call *call, CUdevice device);
void sb_primary_release(struct sb_call *call, CUdevice device);

/* After it: returns true if the context has ended; otherwise the watcher may go on. */
bool sb_context_finish_ending(const struct sb_context_ending *ending, bool succeeded);

/* A call that is not recorded, being nested or late, must still keep the watcher off the context
 * that it ends. The first returns false if there is nothing to guard; the second
 * returns `result`. */
bool sb_unseen_ending_begin(struct sb_call *call);
CUresult sb_unseen_ending_end(struct sb_call *call, CUresult result);

static inline bool sb_context_has_ended(const struct sb_context *context)
{
    return context->ended || (context->parent && context->parent->ended);
}

/* Whether its events may be queried. Ending sets `ended` before it lifts the suspension, so the
 * two are read in the other order. */
static inline bool sb_context_is_usable(const struct sb_context *context)
{
    return !context->suspensions && !(context->parent && context->parent->suspensions) &&
           !sb_context_has_ended(context);
}
