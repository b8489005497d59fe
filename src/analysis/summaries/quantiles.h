/* Quantiles of any number of durations, in bounded memory. They are exact up to 1,024 values, and
 * within 1% beyond. */
#pragma once

#include "support/memory.h"

#include <stdint.h>

/* All zeros is empty. */
struct sb_quantiles {
    SB_LIST(uint64_t) exact;
    SB_LIST(uint32_t) buckets; /* in place of `exact`, once there are too many */
    uint64_t count;
    uint64_t min_ns;
    uint64_t max_ns;
};

void sb_quantiles_add(struct sb_quantiles *quantiles, uint64_t ns);

/* As if each of the other's values had been added. */
void sb_quantiles_merge(struct sb_quantiles *quantiles, const struct sb_quantiles *other);

/* The least value that `percent` of all are at or below; 0 if there are none. */
uint64_t sb_quantile(struct sb_quantiles *quantiles, unsigned percent);
void sb_quantiles_free(struct sb_quantiles *quantiles);
