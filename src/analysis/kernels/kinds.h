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

/* Over a kind's runs, with half the weight for each batch of them that has come since. */
struct sb_kind_sums {
    double runs;
    double unmarked_runs;
    double longest_ns;         /* that each can have taken */
    double seen_ns;            /* for which polls found them running */
    double seen_poll_gap_ns;   /* between the polls around the ends of those that were found */
    double queued_poll_gap_ns; /* the same, of those that a poll found queued */
    struct {
        double runs;
        double queued_runs; /* that a poll found queued */
        double seen_runs;   /* that one found running */
        double seen_ns;
    } latest; /* the latest batch alone */
};

struct sb_work_kind {
    struct sb_length length;
    struct sb_poll_distances nearest; /* the least of each, over all its runs */
    double nearest_before_return_ns;  /* before_end_ns of those that ended a wait: how prompt those
                                         are */
    struct sb_kind_sums sums;
    uint64_t last_batch;
};

/* All zeros is empty. */
struct sb_work_kinds {
    struct sb_index index;
    SB_LIST(struct sb_work_kind) all;
    uint64_t batch_count;
    uint64_t link_count;  /* in all batches */
    uint64_t link_passes; /* that their fits have made */
};

/* Gives each estimated operation its kinds, each kind a limit to its length, and each new broad one
 * a first guess. */
void sb_sort_into_kinds(struct sb_work_kinds *kinds, struct sb_batch *batch);

static inline struct sb_work_kind *sb_kind_of(const struct sb_work_kinds *kinds,
                                              const struct sb_work *work, enum sb_kind_level level)
{
    return &kinds->all.items[work->kinds[level]];
}

void sb_work_kinds_free(struct sb_work_kinds *kinds);
