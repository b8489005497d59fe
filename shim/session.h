/* The recording's life: it begins at the first CUDA call, and ends at exit or in a forked child. */
#pragma once

#include "log.h"

/* Returns whether the recording is open, having opened it if nothing has been tried yet. */
bool sb_session_start(void);

extern atomic_bool sb_session_is_ready;

/* For what must not begin the recording. */
static inline bool sb_session_takes_records(void)
{
    return sb_session_is_ready && sb_log_is_open;
}

static inline bool sb_session_is_recording(void)
{
    return atomic_load_explicit(&sb_session_is_ready, memory_order_acquire)
               ? atomic_load_explicit(&sb_log_is_open, memory_order_relaxed)
               : sb_session_start();
}
