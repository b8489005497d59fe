/* Calls that the driver has, but that are neither hooked nor known to be harmless: those of a newer
 * CUDA than calls.def covers, and the ABIs with 32-bit sizes. The report names each that is made.
 */
#pragma once

#include <stdbool.h>

/* Inlined even without optimization, for the sake of SB_BEFORE_SANITIZERS. */
static inline __attribute__((always_inline)) bool sb_is_driver_name(const char *name)
{
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

/* For a function that has no hook, by its name with or without a suffix. Returns what to call in
 * its place, or NULL if it is left as it is. */
void *sb_watch_if_unknown(const char *name, void *function);

void sb_note_unknown_call(const char *name);
