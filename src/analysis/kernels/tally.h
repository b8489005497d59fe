/* Adds up how long each kernel ran: within one process, and then into the job's list. */
#pragma once

#include "analysis/operations/operation.h"

/* Some runs together. The last two are as in sb_own_time. */
struct sb_kernel_time {
    uint64_t count;
    uint64_t ns;
    uint64_t doubt_ns;
    uint64_t variance_us2;
};

/* Runs that are alike in everything by which the table groups them. */
struct sb_kernel_tally {
    enum sb_cause_kind kind; /* SB_CAUSE_COPY stands for all copies, with no other field set */
    const char *name;
    const struct sb_site *site;
    const struct sb_site *origin;
    enum sb_origin_kind origin_kind;
    const char *origin_operator;
    const struct sb_site *inner;
    const char *inner_via;
    const char *modules; /* as in sb_framework_place */
    const char *operator_name;
    bool in_graph;
    bool communication;
    bool by_marks; /* CUPTI did not time them all */
    struct sb_kernel_time time;
};

/* What the processes of a job share. All zeros is empty. */
struct sb_kernel_tallies {
    struct sb_index row_index; /* numbers the first half of a key that is too long for one index */
    struct sb_index index;
    SB_LIST(struct sb_kernel_tally) all;
};

/* One process's. All zeros is empty. */
struct sb_kernel_counter {
    struct sb_index index;
    SB_LIST(struct sb_counted_work) all;
};

void sb_add_kernel_time(struct sb_kernel_time *sum, const struct sb_kernel_time *time);

/* Takes each operation once, after its run has been found. */
void sb_count_kernels(struct sb_kernel_counter *counter, const struct sb_op *op);

/* Names what was counted, adds it to the tallies, and frees the counter. */
void sb_end_kernel_count(struct sb_kernel_counter *counter, struct sb_input *input,
                         struct sb_kernel_tallies *tallies);

void sb_kernel_tallies_free(struct sb_kernel_tallies *tallies);
