/* The recording's life: it begins at the first CUDA call, and ends at exit or in a forked child. */
#pragma once

#include "log.h"

/* Returns whether the recording is open, having opened it if nothing has been tried yet. */
bool sb_session_start(void);

static inline bool sb_session_is_recording(void)
{
    extern atomic_bool sb_session_is_ready;
    return atomic_load_explicit(&sb_session_is_ready, memory_order_acquire)
               ? atomic_load_explicit(&sb_log_is_open, memory_order_relaxed)
               : sb_session_start();
}
