/* Borrows the terminal on standard output, and gives it back however the process ends or stops. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void sb_screen_open(void);
void sb_screen_close(void);

size_t sb_screen_lines(void);
size_t sb_screen_columns(void); /* 0 if unknown */

/* Replaces what is shown. Lines that are too wide are cut. */
void sb_screen_show(const char *text);

enum sb_screen_event {
    SB_SCREEN_TIME_IS_UP,
    SB_SCREEN_CHANGED, /* it was resized or resumed, and needs drawing again */
    SB_SCREEN_QUIT,
};

enum sb_screen_event sb_screen_wait(uint64_t deadline_ns);
