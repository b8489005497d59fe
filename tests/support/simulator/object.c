#include "object.h"

#include "entry.h"

#include <stdlib.h>
#include <string.h>

static struct sim_object *free_objects[SIM_KIND_COUNT];
/* Chains every object, so that a leak checker does not report those of destroyed contexts. */
static struct sim_object *newest;

void *sim_resize(void *memory, size_t bytes)
{
    memory = realloc(memory, bytes ? bytes : 1);
    if (!memory)
        sim_abort("out of memory");
    return memory;
}

void *sim_zeroed(size_t bytes)
{
    return memset(sim_resize(NULL, bytes), 0, bytes);
}

void *sim_duplicate(const void *memory, size_t bytes)
{
    return bytes ? memcpy(sim_resize(NULL, bytes), memory, bytes) : NULL;
}

void *sim_object_new(enum sim_kind kind, size_t bytes)
{
    struct sim_object *object = free_objects[kind];
    if (object) {
        free_objects[kind] = object->next_free;
        memset(object + 1, 0, bytes - sizeof *object);
    } else {
        object = sim_zeroed(bytes);
        object->older = newest;
        newest = object;
    }
    object->kind = kind;
    return object;
}

void sim_object_free(void *handle)
{
    struct sim_object *object = handle;
    object->next_free = free_objects[object->kind];
    free_objects[object->kind] = object;
    object->kind = SIM_DEAD;
}
