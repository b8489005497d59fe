/* Learns how long each kind of work tends to run, so that the ends in a chain suit their polls. */
#pragma once

#include "analysis/kernels/chain.h"
#include "support/memory.h"

#include <stdbool.h>

/* Polls cannot tell lengths this short. An empty kernel took 640 ns on an H200, and 920 on an H100.
 */
#define SB_SHORTEST_RUN_NS 800

struct sb_length {
    double mean_ns; /* 0 until it has been fitted or given a first guess */
    double variance;
    double most_ns; /* a limit to the mean */
    double weight;  /* how many runs, timed exactly, those two are worth */
    bool was_fitted;

    /* Of the latest fit. */
    double earlier_mean_ns;
    double earlier_variance;
    double step_ns;
    double runs;
    double pull;
    double stiffness;
    double exact_runs; /* what its runs together are worth */
    double squares;    /* of their differences from the mean, in variances */
};

/* `lengths[i]` is that of `links[i]`, or NULL for a link whose length is fixed. Returns how many
 * passes it made, which is at least one. */
size_t sb_fit_lengths(struct sb_chain_link *links, struct sb_length *const *lengths, size_t count,
                      size_t most_passes);

/* How much longer than its kind's mean it was found to have run. */
double sb_difference_ns(const struct sb_chain_link *link);

/* Whether the link ran so far from its kind's mean that the others say nothing of it. */
bool sb_is_outlier(const struct sb_chain_link *link, const struct sb_length *length);
