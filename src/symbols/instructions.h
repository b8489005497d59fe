/* Counts the kinds of instruction in one kernel of cuobjdump's listing, of PTX or of SASS. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sb_instructions {
    uint32_t atomics; /* on global memory */
    uint32_t looped_atomics;
    uint32_t fp32; /* arithmetic */
    uint32_t fp64;
    uint32_t effects;   /* stores, atomics, calls, reads of a clock: whatever may be its purpose */
    uint32_t exchanges; /* between threads: barriers and shuffles */
    uint32_t loops;
    bool has_parameters; /* SASS does not tell, and is taken to */
};

/* Returns false unless the whole of the kernel is there. Cuts the listing up. */
bool sb_count_instructions(char *listing, const char *mangled, struct sb_instructions *out);
