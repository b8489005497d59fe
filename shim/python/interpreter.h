/* Finds the process's CPython, and decides whether its memory can be read. */
#pragma once

#include "python/layout.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Neither function needs the GIL. */
struct sb_python_interpreter {
    const struct sb_python_layout *layout;
    void *(*this_thread_state)(void);
    int (*is_finalizing)(void);
};

/* False if there is no Python, or, after a note, one that cannot be read. */
bool sb_python_find_interpreter(void *(*find_symbol)(const char *name),
                                struct sb_python_interpreter *out);

/* Finalisation frees daemon threads' states and, from 3.13, their code's names, even while they run
 * native code. It sets its flag first, so what was read before this says yes can be followed. */
static inline bool sb_python_reads_hold(const struct sb_python_interpreter *interpreter)
{
    atomic_thread_fence(memory_order_acquire);
    return !interpreter->is_finalizing();
}
