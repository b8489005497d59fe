/* How many calls lay between the occurrences of something, to within a quarter of an octave. */
#pragma once

#include <stdint.h>

#define SB_GAP_BUCKETS 100

/* All zeros is empty. */
struct sb_gap_histogram {
    uint32_t counts[SB_GAP_BUCKETS];
};

void sb_gap_histogram_add(struct sb_gap_histogram *gaps, uint64_t calls);

/* The least gap that `percent` of all are at or below; 0 if there are none. */
double sb_gap_quantile(const struct sb_gap_histogram *gaps, unsigned percent);

/* Of all the calls that lay in gaps, the fraction that lay in gaps longer than `calls`. */
double sb_share_of_longer_gaps(const struct sb_gap_histogram *gaps, double calls);
