/* A process's loops, each known by the markers that occur once in each of its turns. */
#pragma once

#include "analysis/steps/detection/markers.h"

struct sb_loop {
    /* The first and the last in a turn, of those that no turn lacks. */
    const struct sb_marker *first;
    const struct sb_marker *last;
    double gap;      /* the calls in a typical turn */
    double evenness; /* near 1 if its turns follow one another, and near 0 if they come in bursts */
    uint32_t traits; /* those that any of its calls has */
    uint32_t common_traits; /* and that all of its launches have */
    bool is_known_work;     /* it, or a part of it, is training or decoding */
    bool is_nested;         /* it has loops inside it; see sb_find_nested_loops */
    bool is_regular;        /* nearly all its turns have about that many calls */
    size_t call_count;      /* its markers that are calls */
    SB_LIST(const struct sb_marker *) markers;
};

typedef SB_LIST(struct sb_loop) sb_loops;

/* By their number of turns, most first. They hold until the markers change. Only markers that have
 * all of `traits` count. */
sb_loops sb_find_loops(const struct sb_markers *markers, uint32_t traits);
void sb_loops_free(sb_loops *loops);

static inline uint64_t sb_loop_turns(const struct sb_loop *loop)
{
    return loop->first->count;
}

/* The fraction of one marker's span of calls that lies in the other's. */
double sb_marker_overlap(const struct sb_marker *marker, const struct sb_marker *other);

/* Whether the two recur at about the same rate, over about the same calls. */
bool sb_markers_recur_together(const struct sb_marker *marker, const struct sb_marker *other);

/* Whether the marker occurs in about every turn that `turn` marks, once or more. */
bool sb_occurs_in_each_turn(const struct sb_marker *marker, const struct sb_marker *turn);
