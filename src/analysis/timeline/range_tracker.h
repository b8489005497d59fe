/* Follows one process's NVTX ranges, and places each call in those that are open around it. */
#pragma once

#include "analysis/timeline/tracker.h"
#include "recording/reader/reader.h"

struct sb_ranges;

/* Call it once the input's times are chosen. */
struct sb_ranges *sb_ranges_begin(struct sb_input *input);

/* A range's begin or end. */
void sb_ranges_take_record(struct sb_ranges *ranges, const union sb_record *record);

/* Replaces the call's range by one that sb_name_range knows. */
void sb_ranges_place_call(struct sb_ranges *ranges, struct sb_call *call);
void sb_ranges_take_return(struct sb_ranges *ranges, const struct sb_call *call);

/* The ranges that are now around a thread which is in no call, as sb_name_range knows them. */
uint32_t sb_ranges_around(struct sb_ranges *ranges, uint32_t thread, uint32_t stack);

/* The first time in the range that --range names to end after `after_ns`, which may not go back. */
struct sb_interval sb_ranges_next_inside(struct sb_ranges *ranges, uint64_t after_ns);

/* After the last record. Frees what it holds, and returns the longest that any thread spent in the
 * selected range. */
uint64_t sb_ranges_end(struct sb_ranges *ranges);
