/* Judges the functions at one address: whose each is, and what part it plays in a CUDA call. */
#pragma once

#include "symbols/store.h"

enum sb_frame_part {
    SB_PART_OWN,
    SB_PART_LIBRARY,
    SB_PART_LIBRARY_CALL, /* a public function of cuBLAS or its like */
    SB_PART_PLUMBING,     /* the C library, the interpreter, the driver, generated code */
    SB_PART_RUNTIME_CALL,
    SB_PART_RUNTIME_INTERNAL,
};

/* One function at an address: the one that the symbol names, or one inlined into it. */
struct sb_level {
    struct sb_source_line source; /* no file if there are no lines */
    const char *plain;            /* NULL if it has no name */
    const char *stub_of;          /* the plain name of the kernel that it launches, if a stub */
    enum sb_frame_part part;
};

struct sb_frame_kinds {
    bool detailed;
    size_t level_count;
    struct sb_level levels[]; /* innermost first; at least one */
};

/* Reads debug information only where the user's code may be, unless `detailed` is set. Asking for
 * more detail than before frees the earlier answer. */
const struct sb_frame_kinds *sb_frame_kinds_of(struct sb_symbols *symbols, struct sb_module *module,
                                               struct sb_location *location, bool detailed);

/* For a function of which only the symbol is known. */
struct sb_level sb_level_of_symbol(struct sb_symbols *symbols, const char *symbol);
