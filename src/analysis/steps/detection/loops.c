#include "analysis/steps/detection/loops.h"

#include <stdlib.h>

#define LEAST_TURNS 2

/* Set-up may share a call with the loop, and a few turns may lack one. */
#define ALIKE_COUNT 0.8
#define ALIKE_GAP 1.35

/* A gap this many times the typical one has skipped a turn. */
#define SKIPPING_GAP 1.6
#define MOST_SKIPPED_SHARE 0.25

/* A count is believed if this many of a loop's calls have it, or this part of them. */
#define ENOUGH_CALLS 4
#define ENOUGH_CALLS_ONE_IN 8

/* Bounds the work for a program in which little is regular. */
#define MAX_LOOPS 512

double sb_marker_overlap(const struct sb_marker *marker, const struct sb_marker *other)
{
    uint64_t shared =
        sb_overlap(marker->first.calls, marker->last.calls, other->first.calls, other->last.calls);
    return (double)shared / (double)sb_max(sb_marker_span_calls(marker), 1);
}

static bool are_alike(double gap, double other)
{
    return gap <= other * ALIKE_GAP && other <= gap * ALIKE_GAP;
}

bool sb_markers_recur_together(const struct sb_marker *marker, const struct sb_marker *other)
{
    return marker == other ||
           (marker->gaps && other->gaps && sb_marker_overlap(marker, other) >= 0.5 &&
            are_alike(sb_gap_quantile(marker->gaps, 50), sb_gap_quantile(other->gaps, 50)));
}

bool sb_occurs_in_each_turn(const struct sb_marker *marker, const struct sb_marker *turn)
{
    if (!marker->gaps || !turn->gaps || marker->count + 1 < turn->count ||
        sb_marker_overlap(turn, marker) < 0.5)
        return false;
    double skipping = sb_gap_quantile(turn->gaps, 50) * SKIPPING_GAP;
    return sb_share_of_longer_gaps(marker->gaps, skipping) <=
           sb_share_of_longer_gaps(turn->gaps, skipping) + MOST_SKIPPED_SHARE;
}

static int by_count(const void *left, const void *right)
{
    const struct sb_marker *a = *(const struct sb_marker *const *)left;
    const struct sb_marker *b = *(const struct sb_marker *const *)right;
    if (a->count != b->count)
        return sb_order(b->count, a->count);
    return a->kind != b->kind ? sb_order(a->kind, b->kind)
                              : sb_order(a->first.calls, b->first.calls);
}

static struct sb_loop *loop_for(sb_loops *loops, const struct sb_marker *marker)
{
    double gap = sb_gap_quantile(marker->gaps, 50);
    for (size_t i = loops->count; i--;) {
        struct sb_loop *loop = &loops->items[i];
        if ((double)marker->count < ALIKE_COUNT * (double)sb_loop_turns(loop))
            break;
        if (are_alike(gap, loop->gap) && sb_marker_overlap(marker, loop->first) >= 0.5)
            return loop;
    }
    if (loops->count == MAX_LOOPS)
        return NULL;
    struct sb_loop *loop = SB_APPEND(*loops);
    *loop = (struct sb_loop){.first = marker, .gap = gap, .common_traits = UINT32_MAX};
    return loop;
}

/* The highest count that enough markers have, or else the most common one. Calls are asked first:
 * a transition misses the turns in which something comes between its two calls. */
static uint64_t agreed_count(const struct sb_loop *loop, enum sb_marker_kind kind, size_t total)
{
    uint64_t best = 0;
    size_t best_votes = 0;
    uint64_t count = 0;
    size_t votes = 0;
    SB_EACH (marker, loop->markers) {
        if ((*marker)->kind != kind)
            continue;
        votes = (*marker)->count == count ? votes + 1 : 1;
        count = (*marker)->count;
        /* Without the user's frames, a call of the set-up looks like the loop's. */
        if ((*marker)->traits & SB_STEP_IS_OWN &&
            (votes >= ENOUGH_CALLS || votes * ENOUGH_CALLS_ONE_IN >= total))
            return count;
        if (votes > best_votes) {
            best = count;
            best_votes = votes;
        }
    }
    return best;
}

static void describe(struct sb_loop *loop)
{
    SB_EACH (marker, loop->markers) {
        if ((*marker)->kind != SB_MARKER_CALL)
            continue;
        loop->call_count++;
        loop->traits |= (*marker)->traits;
        if ((*marker)->traits & SB_STEP_LAUNCHES)
            loop->common_traits &= (*marker)->traits;
    }
    loop->common_traits &= loop->traits;
    enum sb_marker_kind kind = loop->call_count ? SB_MARKER_CALL : SB_MARKER_TRANSITION;
    uint64_t turns =
        agreed_count(loop, kind, loop->call_count ? loop->call_count : loop->markers.count);
    loop->first = NULL;
    SB_EACH (marker, loop->markers) {
        if ((*marker)->kind != kind || (*marker)->count != turns)
            continue;
        loop->first = loop->first ? loop->first : *marker;
        loop->last = *marker;
    }
    if (!loop->first)
        loop->first = loop->last = loop->markers.items[0];
    loop->gap = sb_gap_quantile(loop->first->gaps, 50);
    loop->is_regular = sb_gap_quantile(loop->first->gaps, 80) <=
                       ALIKE_GAP * sb_gap_quantile(loop->first->gaps, 20);
    loop->is_known_work = loop->traits & SB_STEP_IS_KNOWN_STEP;
    loop->evenness = sb_gap_quantile(loop->first->gaps, 25) / sb_marker_mean_gap(loop->first);
}

sb_loops sb_find_loops(const struct sb_markers *markers, uint32_t traits)
{
    SB_LIST(const struct sb_marker *) recurring = {0};
    SB_EACH (marker, markers->all)
        if (marker->count >= LEAST_TURNS && marker->kind != SB_MARKER_RANGE &&
            (marker->traits & traits) == traits)
            *SB_APPEND(recurring) = marker;
    SB_SORT(recurring, by_count);
    sb_loops loops = {0};
    SB_EACH (marker, recurring) {
        struct sb_loop *loop = loop_for(&loops, *marker);
        if (loop)
            *SB_APPEND(loop->markers) = *marker;
    }
    free((void *)recurring.items);
    SB_EACH (loop, loops)
        describe(loop);
    return loops;
}

void sb_loops_free(sb_loops *loops)
{
    SB_EACH (loop, *loops)
        free((void *)loop->markers.items);
    free(loops->items);
}
