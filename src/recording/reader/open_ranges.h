/* Follows which NVTX ranges of one process are open, in bounded memory. */
#pragma once

#include "recording/reader/reader.h"

#include <uthash.h>

struct sb_open_range {
    struct {
        uint64_t thread; /* 0 for one that encloses every thread */
        uint64_t handle;
    } key;
    uint64_t begin_ns;
    struct sb_open_range *prev, *next; /* the thread's, oldest first */
    UT_hash_handle hh;
    /* These are the user's. */
    bool is_wanted; /* it is given up only for many others like it that are wanted too */
    uint64_t place;
    uint64_t mark;
    const char *label;
    char name[];
};

struct sb_thread_ranges {
    struct sb_open_range *oldest;
    size_t count;
};

/* All zeros but the first two is an empty set. */
struct sb_open_ranges {
    /* Told of each range as it leaves. end_ns is 0 if it is given up while still open. */
    void (*take_out)(void *data, const struct sb_open_range *range, uint64_t end_ns);
    void *data;
    struct sb_open_range *table; /* goes through all threads', oldest first */
    SB_LIST(struct sb_thread_ranges) threads;
};

/* A program may push without ever popping. Where too many are open, most of the older ones that
 * have like names are given up. */
struct sb_open_range *sb_open_ranges_begin(struct sb_open_ranges *ranges,
                                           const struct sb_range_begin *begin);
void sb_open_ranges_end(struct sb_open_ranges *ranges, const struct sb_range_end_record *end);

/* Gives up all that are left, newest first, and frees the set's memory. */
void sb_open_ranges_clear(struct sb_open_ranges *ranges);
