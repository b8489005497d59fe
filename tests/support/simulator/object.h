/* Handles. Their memory is reused but never freed, so a stale one can be told from a live one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum sim_kind {
    SIM_DEAD,
    SIM_CONTEXT,
    SIM_GREEN_CONTEXT,
    SIM_STREAM,
    SIM_EVENT,
    SIM_MODULE,
    SIM_FUNCTION,
    SIM_KERNEL,
    SIM_LINK,
    SIM_ARRAY,
    SIM_PHYSICAL_MEMORY,
    SIM_POOL,
    SIM_SEMAPHORE,
    SIM_GRAPH,
    SIM_GRAPH_EXEC,
    SIM_NODE,
    SIM_KIND_COUNT
};

/* The first member of whatever a handle points to. */
struct sim_object {
    enum sim_kind kind;
    struct sim_object *next_free;
    struct sim_object *older;
};

/* Zeroed. All objects of one kind must have one size. */
void *sim_object_new(enum sim_kind kind, size_t bytes);
void sim_object_free(void *object);

static inline bool sim_is(const void *handle, enum sim_kind kind)
{
    return handle && ((const struct sim_object *)handle)->kind == kind;
}

/* For the driver's own bookkeeping; these abort when memory runs out. */
void *sim_zeroed(size_t bytes);
void *sim_resize(void *memory, size_t bytes);
void *sim_duplicate(const void *memory, size_t bytes);
