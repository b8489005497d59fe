/* Recognises frameworks' own threads, whose stacks hold no line of the user's. */
#pragma once

#include "symbols/origin/walk.h"

#define SB_NO_STEP SIZE_MAX

/* A phrase such as "PyTorch's backward thread", or NULL. */
const char *sb_thread_role(struct sb_walk *walk);

/* The step of the autograd node that PyTorch's engine is running, or SB_NO_STEP. */
size_t sb_backward_node(struct sb_walk *walk);
