/* A line that shows how far a slow analysis has come, on a terminal only. */
#pragma once

#include <stdint.h>

/* Starts the second for which nothing is shown. */
void sb_progress_begin(void);
void sb_progress_show(uint64_t done, uint64_t total);
void sb_progress_end(void);
