/* The names that a program registers with NVTX, and later gives by their handles. */
#pragma once

#include <stdint.h>

/* A text, or else a string that is on record; with neither, the range has no name. */
struct sb_range_name {
    const char *text;
    uint32_t string;
};

/* Returns a handle, which is 0 only for NULL. */
uintptr_t sb_register_name(const char *text);
struct sb_range_name sb_registered_name(uintptr_t handle);

/* Notes it, once, if a name could be neither kept nor recorded. */
void sb_note_lost_names(void);
