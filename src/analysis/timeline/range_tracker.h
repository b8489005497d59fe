/* Follows one process's NVTX ranges, and places each call in those that are open around it. */
#pragma once

#include "analysis/pass.h"
#include "recording/reader.h"

/* One time that a range was open. A format 1 recording has none. */
struct sb_range_run {
    uint32_t thread;  /* 0 for a started range, which encloses every thread */
    uint32_t domain;  /* a thread's ranges nest within each; 0 is the default one */
    const char *name; /* as the program gave it; not interned */
    uint64_t begin_ns;
    uint64_t end_ns;
    bool has_ended;   /* otherwise end_ns is the recording's */
    bool is_selected; /* the filters leave some of it */
};

/* After the pass's times are chosen. */
void sb_ranges_begin(struct sb_pass *pass);

/* A range's begin or end. */
void sb_ranges_take_record(struct sb_pass *pass, const union sb_record *record);

/* Replaces the call's range by one that sb_name_range knows. */
void sb_ranges_place_call(struct sb_pass *pass, struct sb_call *call);
void sb_ranges_take_return(struct sb_pass *pass, const struct sb_call *call);

/* After the last record. Frees what it holds, and returns the longest that any thread spent in the
 * selected range. */
uint64_t sb_ranges_end(struct sb_pass *pass);
