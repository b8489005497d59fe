/* Reads another thread's Python stack. Every object is copied and checked before it is believed,
 * since the thread runs on meanwhile. For the sampler alone. */
#pragma once

#include "python/layout.h"

#include <stdbool.h>

bool sb_python_stacks_attach(const struct sb_python_layout *layout);

/* Of the thread state at this address; 0 if there is none. */
uintptr_t sb_python_innermost_frame(uintptr_t state);

/* Stores up to SB_MAX_PYTHON_FRAMES ids, innermost first. Returns false, with a count of 0, if the
 * stack kept changing under it. */
bool sb_python_stack_of(uintptr_t state, uint32_t *frame_ids, size_t *count);
