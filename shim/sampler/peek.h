/* Copies memory that other threads may change or unmap at any moment. For the sampler alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Until it is allowed, and if the machine then refuses, every copy fails. */
void sb_peek_allow(bool is_allowed);
bool sb_can_peek(void);

bool sb_peek(uintptr_t address, void *out, size_t bytes);

/* Returns 0 if it cannot be read. */
uintptr_t sb_peek_word(uintptr_t address);

#define SB_WINDOW_BYTES 4096U

/* Serves neighbouring reads from one copy, which is cheaper, and shows them at one instant. */
struct sb_window {
    uintptr_t start; /* 0 while it is empty */
    uint8_t bytes[SB_WINDOW_BYTES];
};

bool sb_window_read(struct sb_window *window, uintptr_t address, void *out, size_t bytes);
