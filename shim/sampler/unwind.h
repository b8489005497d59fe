/* Walks another thread's native stack. For the sampler alone. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Registers that are not known are 0. */
struct sb_thread_place {
    uintptr_t program_counter; /* just past the start of its instruction, like a return address */
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;
    uintptr_t link_register;
    /* The stack's top as it was then, if the thread has run on. The rest is read as it is now. */
    const uint8_t *copy;
    size_t copy_bytes;
};

/* Stores return addresses, innermost first, as far as they can be told, and returns their count.
 * That is 0 for a thread that is in a hooked call, whose own record says where it is. */
size_t sb_unwind(struct sb_thread_place place, void **addresses, size_t capacity);
