/* Whether a report speaks of the steady steps, or of the whole run. */
#pragma once

#include "result/result.h"

/* Summed over the processes that have steps. */
struct sb_steady_state {
    uint64_t count;
    uint64_t ns;
    uint64_t gpu_idle_ns;
};

/* All zeros unless the steady steps are what the run is about: there are enough of them, and they
 * outweigh whatever else the program did with the GPU, apart from what is paid only once. */
struct sb_steady_state sb_steady_state_of(const struct sb_result *result);

/* Whether warm-up is most of the run, and most of that the host's doing or start-up. */
bool sb_is_mostly_warmup(const struct sb_result *result);
