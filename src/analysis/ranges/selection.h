/* Follows which threads of one process are inside the range that --range names, and for how long.
 */
#pragma once

#include "recording/reader/open_ranges.h"

struct sb_selected_thread;

struct sb_selected_time {
    uint64_t from_ns;
    uint64_t to_ns; /* SB_NEVER while it lasts */
};

/* Thread 0 is the process, whose ranges lie outside each thread's own. */
struct sb_range_selection {
    SB_LIST(const char *) wanted; /* the path, from each of its names on */
    uint64_t from_ns;
    uint64_t to_ns;
    SB_LIST(struct sb_selected_thread) threads;
    SB_LIST(uint32_t) involved; /* the threads that have a range open with one of those names */
    uint64_t last_place;
    size_t inside_count;
    SB_LIST(struct sb_selected_time) times; /* when any thread was inside, in order */
    size_t times_passed;
};

/* Only the time between from_ns and to_ns is counted. */
void sb_range_selection_open(struct sb_range_selection *selection, const char *wanted,
                             uint64_t from_ns, uint64_t to_ns);

/* Sets the range's place, mark and is_wanted. */
void sb_range_selection_begin(struct sb_range_selection *selection, struct sb_open_range *range);

/* Returns whether the range lay in the selection or around some of it. */
bool sb_range_selection_end(struct sb_range_selection *selection, const struct sb_open_range *range,
                            uint64_t end_ns);

/* Returns whether a call is selected. Its thread is also in the ranges of `served`, unless 0. */
bool sb_range_selection_take_call(struct sb_range_selection *selection, uint32_t thread,
                                  uint32_t served);

/* Counts a time as inside, for what the ranges' own records do not show. */
void sb_range_selection_add_time(struct sb_range_selection *selection, uint64_t from_ns,
                                 uint64_t to_ns);

/* The first time inside that ends after `after_ns`, or one that never begins. Those before it are
 * forgotten. */
struct sb_selected_time sb_range_selection_next_time(struct sb_range_selection *selection,
                                                     uint64_t after_ns);

/* The longest that any thread was inside, once all ranges have ended. */
uint64_t sb_range_selection_ns(const struct sb_range_selection *selection);

void sb_range_selection_free(struct sb_range_selection *selection);
