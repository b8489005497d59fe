/* What the main interpreter's state says about its threads, read from outside them. */
#pragma once

#include "python/layout.h"

#include <stdbool.h>

/* Call once, after Python's own collector has started. */
void sb_python_threads_attach(void);

/* The address of the state of the thread with this pthread_t, if it has frames; or 0. `guess` is
 * what was returned for that thread before. */
uintptr_t sb_python_thread_state(uintptr_t handle, uintptr_t guess);

/* All zeros if it cannot be told. */
struct sb_gil {
    uintptr_t address;
    uintptr_t holder_state; /* 0 while it is free */
    uintptr_t holder_handle;
    bool is_collecting;
};

struct sb_gil sb_python_gil(void);

/* Whether a thread that is blocked on this futex waits for the GIL. */
bool sb_gil_has_futex(const struct sb_gil *gil, uintptr_t futex);
