/* Counts the kinds of instruction in one kernel of cuobjdump's listing, of PTX or of SASS. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sb_instructions {
    uint32_t atomics;        /* on global memory */
    uint32_t looped_atomics; /* of those that come before any combining */
    uint32_t fp32;           /* arithmetic */
    uint32_t fp64;
    uint32_t effects; /* stores, atomics, calls, reads of a clock: whatever may be its purpose */
    /* Signs that threads pool their values: barriers, shuffles, votes, a test for thread 0. */
    uint32_t combinings;
    uint32_t loops;
    bool has_parameters; /* SASS does not tell, and is taken to */
};

/* Returns false unless the whole of the kernel is there. Cuts the listing up. */
bool sb_count_instructions(char *listing, const char *mangled, struct sb_instructions *out);
