/* Takes the calling thread's stack, and puts each different one on record once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Before the first stack. Returns false if it has to make do with glibc's slower unwinder. Takes no
 * lock, because the caller may hold the loader's. */
bool sb_stacks_prepare(void);

/* Return a stack's id, or 0. */
uint32_t sb_stack_here(void);
uint32_t sb_stack_of_function(void *function);
