/* Remembers the stack that made each recent autograd node. Any thread may call these. */
#pragma once

#include <stdint.h>

/* Stack ids, or zeros. */
struct sb_forward {
    uint32_t stack;
    uint32_t outer; /* as in sb_stack_tail */
};

/* PyTorch numbers its threads, and each thread's nodes. Only that thread may remember one. */
void sb_forward_remember(uint64_t thread, uint64_t sequence_number, struct sb_forward forward);
struct sb_forward sb_forward_find(uint64_t thread, uint64_t sequence_number);

/* A leaf's node has no number, and may live for the whole run. */
void sb_forward_remember_leaf(const void *node, struct sb_forward forward);
struct sb_forward sb_forward_find_leaf(const void *node);
