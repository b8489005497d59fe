/* Walks the calling thread's native stack, by rules that all threads share. libunwind would keep
 * 256 kB of them for each thread, and glibc's backtrace reads the tables anew for each frame. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sb_own_walk {
    size_t count;
    bool needs_all_registers; /* it ended early, at a signal's frame or a realigned one */
};

/* Stores return addresses as backtrace does, from that into the caller on. `stack_end` is the end
 * of the stack that the thread is on, or 0 if that is not known. */
struct sb_own_walk sb_walk_own_stack(uintptr_t stack_end, void **addresses, size_t capacity);
