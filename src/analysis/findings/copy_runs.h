/* Runs of copies that one call could make. copy_runs.c finds them; each rule words its own kind. */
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
    bool is_scattered; /* on the GPU, other bytes lie between those that it copies */
    uint64_t runs;
    uint64_t copies;
    uint64_t bytes;
    uint64_t call_ns;   /* in the copies and their synchronizations, without waits for kernels */
    uint64_t hidden_ns; /* the part of that during which the GPU was busy with other work anyway */
    uint64_t gap_ns;    /* between the calls, where that is short enough to be the calls' doing */
    bool spans_buffers; /* no one allocation on the GPU is large enough to hold the longest */
};

/* Each sets the finding's evidence, fix and own figures. */
void sb_word_element_copies(struct sb_pass *pass, const struct sb_copy_runs *runs,
                            struct sb_finding *finding);
void sb_word_row_copies(struct sb_pass *pass, const struct sb_copy_runs *runs,
                        struct sb_finding *finding);
