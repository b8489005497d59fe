/* The GPU's time by kernel, whether or not a call waited for it. */
#pragma once

#include "result/causes.h"
#include "support/memory.h"

/* All launches of one kernel from one line, summed over processes. */
struct sb_kernel_total {
    const char *name;
    const struct sb_site *site;
    const struct sb_site *origin; /* the line that made the work, if that is not its launch */
    uint64_t count;
    uint64_t total_ns;
    bool estimated;
};
