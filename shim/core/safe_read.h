/* Reads memory that may not be mapped, with no descriptor and no signal handler. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False in a sandbox that answers the system call behind sb_is_readable in another way. */
bool sb_can_tell_readable(void);

/* Both are about the word at this address. */
bool sb_is_readable(uintptr_t address);
bool sb_safe_read(uintptr_t address, uintptr_t *word);
