/* What the lines of a stack say about the call's place in the program's loops. */
#pragma once

#include "analysis/input/input.h"

enum sb_step_traits {
    SB_STEP_LAUNCHES = 1, /* a kernel or a graph */
    SB_STEP_WAITS = 2,    /* the host waits for the GPU, or reads from it */
    SB_STEP_UPLOADS = 4,
    SB_STEP_OPTIMIZES = 8,  /* it is under an optimizer's update */
    SB_STEP_IN_MODEL = 16,  /* under a module's forward pass, or in a backward pass */
    SB_STEP_GENERATES = 32, /* under a library's loop over tokens */
    SB_STEP_IS_OWN = 64,    /* some frame is the user's */
    SB_STEP_IS_NAMED = 128, /* by --step */
    SB_STEP_IS_KNOWN_STEP = SB_STEP_OPTIMIZES | SB_STEP_GENERATES,
};

struct sb_call_path {
    /* Equal for stacks through the same lines. Addresses would differ where a compiler unrolls a
     * loop, or the interpreter specialises a call. */
    uint64_t hash;
    uint32_t traits;
    bool is_tuning; /* an autotuner or a compiler makes the call, in loops of its own */
    bool is_known;
};

struct sb_call_path sb_read_call_path(struct sb_input *input, uint32_t stack);

/* Whether the first stack is above the second in the source, in the function where they
 * part. */
bool sb_stack_comes_first(struct sb_input *input, uint32_t stack, uint32_t other);
