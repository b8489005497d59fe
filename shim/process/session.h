/* The recording's life: it begins at the first CUDA call, and ends at exit, at exec or in a forked
 * child. */
#pragma once

#include "core/log.h"

/* Returns whether the recording is open, having opened it if nothing has been tried yet. */
bool sb_session_start(void);

/* Whether this very process records, rather than the one that it was forked from. */
bool sb_session_is_ours(void);

/* At _exit: ends the recording if the program is done, and then makes any report that is due. A
 * signal handler or a vfork's child may call this and the next two. */
void sb_session_end_at_exit(bool is_done);

/* Returns true if the second must follow when the exec has failed. In between, the thread holds the
 * log's lock, so the CUDA calls and ranges of a signal handler or another preload pass unseen. */
bool sb_session_end_for_exec(void);
void sb_session_go_on(void);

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
