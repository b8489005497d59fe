/* Takes the calling thread's stack, and puts each different one on record once. */
#pragma once

#include "stacks/stack_cache.h"

/* Returns a stack's id, or 0. `hint` is anything that tends to differ between call sites.
 * `cache` may be NULL, and `outer` is as in sb_stack_tail. */
uint32_t sb_stack_here(struct sb_stack_cache **cache, uint64_t hint, uint32_t outer);

/* The frames are entry addresses, plus one. The second is left out if it is NULL. */
uint32_t sb_stack_of_function(void *function, void *in_data);

/* The id of the stack with these frames, innermost first. The first gives 0 for a new one, which
 * the second puts on record. */
uint32_t sb_stack_find(void *const *addresses, size_t native_count, const uint32_t *python_ids,
                       size_t python_count);
uint32_t sb_stack_of(void *const *addresses, size_t native_count, const uint32_t *python_ids,
                     size_t python_count);
