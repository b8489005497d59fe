/* run --hang-after: says on stderr what a call waits for, once, when it has lasted too long. */
#pragma once

#include "symbols/symbols.h"

#include <stdint.h>
#include <sys/types.h>

struct sb_hang_alarm_task {
    char *folder;
    uint64_t after_ns;
    struct sb_symbol_options symbols;
    bool colour;
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2))); /* one line */
};

/* It runs in a child, so that a long analysis never holds a signal back from the program. Returns
 * its pid, or 0 if there is none, as when after_ns is 0. */
pid_t sb_hang_alarm_start(const struct sb_hang_alarm_task *task);
void sb_hang_alarm_stop(pid_t alarm);
