#include "support/progress.h"

#include "support/clock.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define QUIET_NS SB_SECOND
#define REFRESH_NS (100 * SB_MS)

static uint64_t due_ns = SB_NEVER;
static int shown_columns;

void sb_progress_begin(void)
{
    due_ns = sb_clock_now_ns() + QUIET_NS;
}

void sb_progress_show(uint64_t done, uint64_t total)
{
    if (sb_clock_now_ns() < due_ns)
        return;
    due_ns = sb_clock_now_ns() + REFRESH_NS;
    /* A background job must not scribble over the prompt. */
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (isatty(STDERR_FILENO) && (foreground <= 0 || foreground == getpgrp()))
        shown_columns = fprintf(stderr, "\rstallblame: reading the recording, %3u%%",
                                (unsigned)(100 * done / total));
}

void sb_progress_end(void)
{
    if (shown_columns > 0)
        fprintf(stderr, "\r%*s\r", shown_columns, "");
    shown_columns = 0;
    due_ns = SB_NEVER;
}
