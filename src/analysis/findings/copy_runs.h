/* Finds runs of copies that one call could make, for the rules about elements and rows. */
#pragma once

#include "analysis/findings/copy_rates.h"

#define SB_MAX_ELEMENT_BYTES 64

/* Copies of one size from one stack, with no other work of their thread's between them. */
struct sb_copy_run {
    struct sb_copy_detail first;
    uint64_t count;
    uint64_t source_pitch_bytes; /* of rows */
    uint64_t destination_pitch_bytes;
    bool is_async;
};

/* All the runs of one line. */
struct sb_copy_runs {
    struct sb_line line;
    struct sb_copy_run longest;
    bool is_scattered;    /* on the GPU, other bytes lie between those that it copies */
    bool are_elements;    /* rather than rows */
    uint64_t transfer_ns; /* what the bytes need in any case */
    uint64_t runs;
    uint64_t copies;
    uint64_t bytes;
    uint64_t call_ns;   /* in the copies and their synchronizations, without waits for kernels */
    uint64_t hidden_ns; /* the part of that during which the GPU was busy with other work anyway */
    uint64_t gap_ns;    /* between the calls, where that is short enough to be the calls' doing */
    bool spans_buffers; /* no one allocation on the GPU is large enough to hold the longest */
};

struct sb_copy_run_finder;

struct sb_copy_run_finder *sb_copy_runs_begin(void);
void sb_copy_runs_take_call(struct sb_copy_run_finder *finder, struct sb_rule_env *env,
                            const struct sb_rule_call *call);
void sb_copy_runs_take_op(struct sb_copy_run_finder *finder, const struct sb_op *op);

/* Calls `take` for each of the user's lines where the calls, rather than the bytes, cost the time.
 * Then it frees the finder. */
void sb_copy_runs_end(struct sb_copy_run_finder *finder, const struct sb_rule_env *env,
                      void (*take)(void *data, const struct sb_copy_runs *runs), void *data);

/* Adds a finding with the saving of making one call for each run. The rule words it. */
struct sb_finding *sb_add_copy_runs_finding(struct sb_rule_env *env,
                                            const struct sb_copy_runs *runs);
