/* Recognises a thread's earlier stacks without unwinding them.
 *
 * Unwinding looks up one frame after another, and in a large program each lookup misses the
 * processor's cache. But a return address fixes the size of the frame above it. So if the stack
 * pointer is where it was, and every return address is still in its place, the stack is the same;
 * and those places can all be read at once. */
#pragma once

#include "core/digest.h"

struct sb_stack_cache;

struct sb_stack_query {
    const uintptr_t *bottom; /* the address of the frame that asks */
    struct sb_digest key;    /* of that address, and of all else that the stack's id stands for */
    uint64_t quick_key;      /* the same, but one stack may have several in turn */
};

/* Returns the id if the stack is the one that followed the latest before, or 0. It needs no key. */
uint32_t sb_stack_cache_find_next(struct sb_stack_cache *cache, const struct sb_stack_query *query);

/* Returns the stack's id, or 0. *cache starts as NULL, and belongs to the calling thread. */
uint32_t sb_stack_cache_find(struct sb_stack_cache **cache, const struct sb_stack_query *query);

/* Where the thread's own stack ends, or 0 if the asking frame is on another. */
uintptr_t sb_stack_end(const struct sb_stack_cache *cache, const struct sb_stack_query *query);

/* After a miss: `addresses` are the return addresses above the asking frame, innermost first. */
void sb_stack_cache_learn(struct sb_stack_cache *cache, const struct sb_stack_query *query,
                          void *const *addresses, size_t count, uint32_t id);

void sb_stack_cache_free(struct sb_stack_cache *cache);
