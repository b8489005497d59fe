#include "driver/mark_pool.h"

#include "driver/driver.h"

#include <stdlib.h>

/* Sixteen full launch queues. */
#define MAX_MARKS_PER_CONTEXT 16384

static struct sb_mark *take_free(struct sb_mark_pool *pool)
{
    sb_spin_lock(&pool->lock);
    struct sb_mark *mark = pool->free_marks;
    if (SB_LIKELY(mark)) {
        pool->free_marks = sb_load_relaxed(&mark->next);
        /* The watcher's core may have the next one. */
        sb_prefetch_to_write(pool->free_marks);
    }
    sb_spin_unlock(&pool->lock);
    return mark;
}

SB_SELDOM static struct sb_mark *take_from_any_pool(struct sb_mark_pools *pools)
{
    struct sb_mark *mark = NULL;
    for (size_t i = 0; !mark && i < SB_POOLS_PER_CONTEXT; i++)
        mark = take_free(&pools->each[i]);
    return mark;
}

/* An event belongs to the current context, which need not be its stream's. */
SB_SELDOM static struct sb_mark *create(CUcontext context)
{
    struct sb_mark *mark = calloc(1, sizeof *mark);
    CUcontext popped = NULL;
    CUresult result = mark ? SB_DRIVER(context_push, context) : CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_SUCCESS) {
        result = SB_DRIVER(event_create, &mark->event, CU_EVENT_DISABLE_TIMING);
        SB_DRIVER(context_pop, &popped);
    }
    if (result == CUDA_SUCCESS)
        return mark;
    free(mark);
    return NULL;
}

struct sb_mark *sb_mark_take(struct sb_mark_pools *pools, struct sb_mark_pool *pool,
                             const CUcontext *context, const char **why_not)
{
    struct sb_mark *mark = take_free(pool);
    if (SB_LIKELY(mark))
        return mark;
    bool may_create = pools->mark_count++ < MAX_MARKS_PER_CONTEXT;
    if (may_create && (mark = create(*context)))
        return mark;
    pools->mark_count--;
    *why_not = may_create ? "an event could not be created" : "too many were pending";
    return take_from_any_pool(pools);
}

static void free_chain(struct sb_mark *mark)
{
    while (mark) {
        struct sb_mark *next = sb_load_relaxed(&mark->next);
        /* Not every call that ends a context is known to wait for its host functions. */
        if (!mark->pending_callbacks)
            free(mark);
        mark = next;
    }
}

SB_APART void sb_marks_give_back_locked(struct sb_mark_pool *pool, struct sb_mark *first,
                                        struct sb_mark *last, bool context_has_ended)
{
    sb_store_relaxed(&last->next, context_has_ended ? NULL : pool->free_marks);
    if (context_has_ended)
        free_chain(first);
    else
        pool->free_marks = first;
}

void sb_marks_drop_pools(struct sb_mark_pools *pools)
{
    for (size_t i = 0; i < SB_POOLS_PER_CONTEXT; i++) {
        struct sb_mark_pool *pool = &pools->each[i];
        sb_spin_lock(&pool->lock);
        free_chain(pool->free_marks);
        pool->free_marks = NULL;
        sb_spin_unlock(&pool->lock);
    }
}
