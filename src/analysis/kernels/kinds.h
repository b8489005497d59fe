/* Sorts operations into kinds that are taken to run alike, and remembers each kind's length. */
#pragma once

#include "analysis/kernels/batch.h"

/* From a run to the polls around its start and its end. */
struct sb_poll_distances {
    double before_start_ns;
    double after_start_ns;
    double before_end_ns;
    double after_end_ns;
};

struct sb_work_kind {
    struct sb_length length;
    struct sb_poll_distances nearest; /* the least of each, over all its runs */
    /* Sums over its runs, for the first guess at its length. */
    double runs;
    double longest_ns;
    double seen_ns;
    double queued_poll_gap_ns;
};

/* All zeros is empty. */
struct sb_work_kinds {
    struct sb_index index;
    SB_LIST(struct sb_work_kind) all;
};

/* Gives each estimated operation its kinds, and each new broad kind a first guess at its length. */
void sb_sort_into_kinds(struct sb_work_kinds *kinds, struct sb_batch *batch);

static inline struct sb_work_kind *sb_kind_of(const struct sb_work_kinds *kinds,
                                              const struct sb_work *work, enum sb_kind_level level)
{
    return &kinds->all.items[work->kinds[level]];
}

void sb_work_kinds_free(struct sb_work_kinds *kinds);
