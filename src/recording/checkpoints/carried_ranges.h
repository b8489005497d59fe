/* The NVTX ranges that a checkpoint carries: those still open, and those around a call that it
 * carries. A place is a record's position among all that the checkpoint stands for. */
#pragma once

#include "recording/reader/open_ranges.h"

typedef SB_LIST(uint64_t) sb_places;

struct sb_carried_range;
struct sb_range_edge;

/* All zeros is an empty set. */
struct sb_carried_ranges {
    struct sb_open_ranges open;
    uint64_t place;
    SB_LIST(struct sb_carried_range *) kept;
    size_t prune_at;
    SB_LIST(struct sb_range_edge) edges; /* once it is closed */
    size_t edges_written;
};

/* Takes a range's begin or end. Returns whether it is time to prune. */
bool sb_carried_ranges_take(struct sb_carried_ranges *ranges, const union sb_record *record,
                            uint64_t place);

/* Lets go of those that have ended and are around none of the calls' entries, which it sorts. */
void sb_carried_ranges_prune(struct sb_carried_ranges *ranges, sb_places *entries);

/* After the last record. Then each write appends the records that lie before a place. */
void sb_carried_ranges_close(struct sb_carried_ranges *ranges);
void sb_carried_ranges_write(struct sb_carried_ranges *ranges, uint64_t before_place,
                             sb_bytes *checkpoint);

void sb_carried_ranges_free(struct sb_carried_ranges *ranges);
