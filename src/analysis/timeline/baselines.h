/* What calls cost when they do not wait, and how long operations run, as seen in this process. */
#pragma once

#include "analysis/operations/operation.h"

#define SB_SAMPLE_SIZE 15

/* Sums over runs of an operation that polls saw only coarsely, each weighted by how closely. */
struct sb_poll_samples {
    double ns;
    double runs;
};

/* A fair sample of any number of durations. */
struct sb_sample {
    uint64_t values_ns[SB_SAMPLE_SIZE];
    uint64_t seen;
    uint64_t seen_closely; /* of those, by CUPTI or by a watcher that spun */
    uint64_t least_ns;
    uint64_t median_ns; /* 0 until it has been worked out */
    struct sb_poll_samples poll_samples;
    struct sb_poll_samples short_runs; /* that a spinning watcher saw, all of equal weight */
    bool has_shared_marks;
};

/* All zeros is empty. */
struct sb_baselines {
    struct sb_index index;
    SB_LIST(struct sb_sample) samples;
    struct sb_poll_samples all_poll_samples;
};

void sb_baselines_free(struct sb_baselines *baselines);

void sb_learn_call_cost(struct sb_baselines *baselines, const struct sb_call_record *call,
                        enum sb_action action, uint64_t ns);

/* The median of what was learnt of such calls, or else a figure typical of today's drivers. */
uint64_t sb_baseline_cost(struct sb_baselines *baselines, const struct sb_call_record *call,
                          enum sb_action action);
uint64_t sb_typical_cost(const struct sb_call_record *call, enum sb_action action);

/* How long it ran, if both its start and its end were seen closely; else 0. */
uint64_t sb_seen_duration(const struct sb_op *op);

void sb_learn_op_duration(struct sb_baselines *baselines, const struct sb_op *op);

/* The shim found such launches short, though no poll may have timed one. */
bool sb_has_shared_marks(const struct sb_baselines *baselines, const struct sb_op *op);

/* How long such operations ran where that was seen, or 0. */
uint64_t sb_baseline_duration(struct sb_baselines *baselines, const struct sb_op *op);

/* The least that one from the same line, with the same geometry, was seen to run; or 0. */
uint64_t sb_least_duration(const struct sb_baselines *baselines, const struct sb_op *op);
/* As sb_baseline_duration, or a mean of runs that polls saw too coarsely, which is fit only to
 * share time by. */
uint64_t sb_likely_duration(struct sb_baselines *baselines, const struct sb_op *op);
