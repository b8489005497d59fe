/* CUPTI as the second source of GPU times. On any trouble, marks carry on alone. */
#pragma once

#include <stdbool.h>

bool sb_cupti_is_requested(void);

/* After cuInit. Starts it, once, if it was requested. */
void sb_cupti_start(void);

/* Another profiler is about to use CUPTI, which serves only one. Leaves it as it was found, or does
 * not start at all. */
void sb_cupti_give_way(void);

/* Has our own thread fetch CUPTI's finished records, so a signal handler may call it. */
void sb_cupti_await_flush(void);
