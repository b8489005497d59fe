/* Finds the functions that tail calls took off a stack. An optimiser turns a function's last call
 * into a jump, so a frame's callee is not always the next frame in. */
#pragma once

#include "symbols/module.h"

enum {
    SB_MAX_TAIL_CALLS = 6
};

/* The next frame in. Both are NULL if that is the driver. */
struct sb_arrival {
    struct sb_module *module;
    struct sb_location *location;
};

struct sb_tail_path {
    uint64_t return_addresses[SB_MAX_TAIL_CALLS]; /* of the jumps, outermost first */
    size_t count;
    struct sb_callee lost; /* where the trail ends, if short of the arrival */
};

/* Follows jumps from `callee`, which a frame in `module` called, while there is only one way. */
struct sb_tail_path sb_trace_tail_calls(struct sb_module *module, struct sb_callee callee,
                                        const struct sb_arrival *arrival);
