/* How fast bytes move by each route: as this process's large copies show, or else as is typical. */
#pragma once

#include "analysis/findings/line.h"

/* A copy of this size is bound by bandwidth rather than by the cost of the call. */
#define SB_LARGE_COPY_BYTES (1U << 20)

/* All zeros is empty. By source and destination. */
struct sb_copy_rates {
    double best_bytes_per_ns[SB_MEMORY_KIND_COUNT][SB_MEMORY_KIND_COUNT];
};

/* Takes any operation. */
void sb_copy_rates_learn(struct sb_copy_rates *rates, const struct sb_op *op);

bool sb_copy_rate_was_seen(const struct sb_copy_rates *rates, enum sb_memory_kind source,
                           enum sb_memory_kind destination);

uint64_t sb_transfer_ns(const struct sb_copy_rates *rates, const struct sb_rule_env *env,
                        enum sb_memory_kind source, enum sb_memory_kind destination,
                        uint64_t bytes);

/* "to the GPU", "from the GPU", "within the GPU" or "within the host". */
const char *sb_say_direction(enum sb_memory_kind source, enum sb_memory_kind destination);

static inline bool sb_is_host_memory(enum sb_memory_kind kind)
{
    return kind == SB_MEMORY_PAGEABLE || kind == SB_MEMORY_PINNED;
}
