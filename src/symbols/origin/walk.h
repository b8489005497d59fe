/* Unfolds a recorded stack, innermost first, into what the source would show: inlined functions,
 * those that a tail call took away, and Python's frames. It goes only as far as it is asked to. */
#pragma once

#include "symbols/origin/frame_kinds.h"

struct sb_step {
    struct sb_level level;
    struct sb_module *module;     /* NULL for Python, and for code in no file */
    struct sb_location *location; /* NULL without a module */
    uint64_t address;
    size_t native_index; /* of the recorded frame that it came from, or stands before */
    bool python;
    bool lost; /* it left by a tail call, from a line that is not known */
};

enum {
    SB_WALK_MODULE_SLOTS = 32
};

struct sb_walk {
    struct sb_symbols *symbols;
    const struct sb_definitions *definitions;
    const struct sb_stack *stack;
    uint32_t stack_id;
    bool detailed; /* read libraries' lines too */

    SB_LIST(struct sb_step) steps;
    size_t next_native;
    size_t next_python;
    size_t loops_left;
    const char *launched_kernel; /* whose host function may be the next step */
    struct {
        uint32_t id;
        struct sb_module *module;
    } recent_modules[SB_WALK_MODULE_SLOTS];
};

void sb_walk_begin(struct sb_walk *walk, struct sb_symbols *symbols,
                   const struct sb_definitions *definitions, uint32_t stack, bool detailed);
void sb_walk_end(struct sb_walk *walk);

/* NULL past the outermost. The pointer holds until a step further out is asked for. */
struct sb_step *sb_walk_step(struct sb_walk *walk, size_t index);

/* Leaves out the native frames that have not been unfolded yet, which spares looking them up. */
void sb_walk_skip_native(struct sb_walk *walk);

/* The module of a recorded frame, or NULL. This opens nothing. */
struct sb_module *sb_walk_module(struct sb_walk *walk, size_t native_index);

/* The mangled symbol of a recorded frame, or NULL. */
const char *sb_walk_symbol(struct sb_walk *walk, size_t native_index);

const struct sb_site *sb_step_site(struct sb_symbols *symbols, const struct sb_step *step,
                                   bool approximate);
