/* Keeps a context's marks between uses, so that an event is seldom created. */
#pragma once

#include "core/spin_lock.h"

#include <cuda.h>

#define SB_MOST_IN_GROUP 32

/* Stands for one kernel from one stack, with a grid of about one size. 0 is none. */
typedef uint16_t sb_launch_kind;

/* The launches that one mark covers, and no earlier one. */
struct sb_launch_group {
    _Atomic uint16_t count;
    bool was_short; /* as far as was known at their launch */
    sb_launch_kind kinds[SB_MOST_IN_GROUP];
};

/* Streams are dealt among these, so that threads with streams of their own share no lock. */
#define SB_POOLS_PER_CONTEXT 16

struct sb_mark {
    CUevent event;
    struct sb_mark *_Atomic next;
    _Atomic uint64_t timestamp_ns; /* see watcher/host_timestamps.h */
    atomic_uint pending_callbacks; /* host functions that have yet to write it */
    bool awaits_timestamp;
    uint64_t recorded_ns;
    struct sb_launch_group group;
};

struct sb_mark_pool {
    char apart[SB_CACHE_LINE_BYTES - 2 * sizeof(void *)]; /* from whatever lies before it */
    struct sb_spin_lock lock; /* also covers the queues of the streams that use this pool */
    struct sb_mark *free_marks;
};

/* All the marks of one context. */
struct sb_mark_pools {
    atomic_uint mark_count;
    struct sb_mark_pool each[SB_POOLS_PER_CONTEXT];
};

/* Returns a mark from `pool` or a new one, or else one from another of the context's pools. Without
 * any, it returns NULL with the reason in *why_not. */
struct sb_mark *sb_mark_take(struct sb_mark_pools *pools, struct sb_mark_pool *pool,
                             const CUcontext *context, const char **why_not);

/* Takes back a chain of marks, or frees it if its context has ended. Hold the pool's lock. */
void sb_marks_give_back_locked(struct sb_mark_pool *pool, struct sb_mark *first,
                               struct sb_mark *last, bool context_has_ended);

/* The context has ended, and its events with it. */
void sb_marks_drop_pools(struct sb_mark_pools *pools);
