/* Reads the calling thread's Python stack, without linking Python, taking the GIL or touching a
 * reference count. */
#pragma once

#include "recording/format.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Call once, at the first CUDA call. find_symbol looks in the global scope and gives NULL for what
 * is absent. An interpreter that cannot be read gets SB_NOTE_PYTHON_UNKNOWN. Returns whether
 * frames will be read. */
bool sb_python_attach(void *(*find_symbol)(const char *name));

/* NULL unless frames are read. */
const struct sb_python_layout *sb_python_attached_layout(void);

/* For the handler of SIGSEGV. If this thread was reading its frames when finalisation took the
 * memory away, it lets the read succeed, and returns true. */
bool sb_python_survive_fault(const siginfo_t *fault);

/* Stores the ids of the innermost frames, innermost first, and returns their count. Any thread may
 * call it, with or without the GIL. Returns 0 at once without Python. */
size_t sb_python_frames(uint32_t *frame_ids, size_t capacity);

/* Both stand for what sb_python_frames would give, at a fraction of its cost, and differ between
 * stacks. Code that is compiled again gets another hash, but keeps its key, which costs more. */
struct sb_python_stack_hash {
    uint64_t value;
    bool is_key;
};

struct sb_python_stack_hash sb_python_hash_stack(void);
uint64_t sb_python_stack_key(struct sb_python_stack_hash stack);
