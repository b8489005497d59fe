#include "analysis/steps/detection/choice.h"

#include "analysis/steps/detection/nesting.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Fewer turns than this may be chance, unless each has this many calls. */
#define LEAST_TURNS 5
#define LEAST_LONG_TURNS 3
#define LONG_TURN_CALLS 8

/* Training and decoding are what a run is for, even where its set-up loops take longer. */
#define KNOWN_WORK_WEIGHT 8
/* A library has loops of its own, as when it tunes. */
#define OWN_CODE_WEIGHT 4

/* Ranges are steps only if they hold this part of the calls. */
#define LEAST_RANGE_SHARE 0.5

/* How far a step's first and last calls can lie from its counter, in typical steps. */
#define STEP_REACH 1.5

static uint32_t number_of(const struct sb_markers *markers, const struct sb_marker *marker)
{
    return (uint32_t)(marker - markers->all.items);
}

static uint64_t span_ns(const struct sb_marker *marker)
{
    return marker->last_ns - marker->first_ns.items[0];
}

/* The time that it spent looping, and more for a loop with a larger body. */
static double weight_of(const struct sb_loop *loop)
{
    const struct sb_marker *marker = loop->first;
    double ns = (double)(marker->looping_ns - marker->longest_interval_ns) + 1;
    int octaves = 64 - __builtin_clzll((uint64_t)loop->gap + 1);
    return ns * octaves * (loop->is_known_work ? KNOWN_WORK_WEIGHT : 1) *
           (marker->traits & SB_STEP_IS_OWN ? OWN_CODE_WEIGHT : 1);
}

static const struct sb_marker *opener_of(const struct sb_markers *markers,
                                         const struct sb_loop *loop)
{
    const struct sb_marker *opener = loop->first;
    double earliest = (double)opener->first.calls - STEP_REACH * loop->gap;
    SB_EACH (marker, markers->all)
        if (marker->kind == SB_MARKER_CALL && marker->first.calls < opener->first.calls &&
            marker->count >= sb_loop_turns(loop) &&
            (marker->traits & SB_STEP_IS_OWN || (double)marker->first.calls >= earliest) &&
            marker->last.calls + (uint64_t)(STEP_REACH * loop->gap) >= loop->first->last.calls &&
            sb_occurs_in_each_turn(marker, loop->first))
            opener = marker;
    return opener;
}

static uint32_t first_own_stack(const struct sb_loop *loop)
{
    const struct sb_marker *first = loop->first;
    SB_EACH (marker, loop->markers)
        if ((*marker)->traits & ~first->traits & SB_STEP_IS_OWN)
            first = *marker;
    return first->stack;
}

const struct sb_marker *sb_closing_marker(const struct sb_markers *markers,
                                          const struct sb_step_choice *choice)
{
    const struct sb_marker *counter = &markers->all.items[choice->counter];
    const struct sb_marker *closer = counter;
    if (counter->kind == SB_MARKER_RANGE || !counter->gaps)
        return closer;
    double latest = (double)counter->last.calls + STEP_REACH * sb_gap_quantile(counter->gaps, 75);
    SB_EACH (marker, markers->all)
        if (marker->kind == SB_MARKER_CALL && marker->last.calls >= closer->last.calls &&
            (double)marker->last.calls <= latest && sb_occurs_in_each_turn(marker, counter))
            closer = marker;
    return closer;
}

static bool can_be_step(const struct sb_loop *loop)
{
    const struct sb_marker *marker = loop->first;
    return (loop->call_count || loop->is_regular) &&
           marker->last.launches - marker->first.launches >= marker->count - 1 &&
           marker->count >= (loop->gap >= LONG_TURN_CALLS ? LEAST_LONG_TURNS : LEAST_TURNS);
}

/* Marks the loops that are around a step. Returns false if `loop` is a part of one instead. */
static bool rule_out_outer_loops(const struct sb_markers *markers, sb_loops *loops,
                                 const struct sb_loop *loop, bool *is_outer)
{
    SB_LIST(size_t) around = {0};
    bool is_logged = false;
    for (size_t i = (size_t)(loop - loops->items) + 1; i < loops->count; i++) {
        struct sb_loop *outer = &loops->items[i];
        if (is_outer[i] || (!outer->call_count && !outer->is_regular))
            continue;
        enum sb_nesting nesting = sb_judge_nesting(markers, loops, loop, outer);
        if (nesting == SB_NESTING_INNER_IS_PART && !is_logged) {
            outer->is_known_work |= loop->is_known_work;
            free(around.items);
            return false;
        }
        is_logged |= nesting == SB_NESTING_INNER_IS_LOGGED;
        if (nesting != SB_NESTING_APART)
            *SB_APPEND(around) = i;
    }
    SB_EACH (outer, around)
        is_outer[*outer] = true;
    free(around.items);
    return true;
}

static int by_weight(const void *left, const void *right)
{
    const struct sb_step_choice *a = left, *b = right;
    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                  : sb_order(a->counter, b->counter);
}

static void choose_by_calls(const struct sb_markers *markers, sb_step_choices *choices)
{
    bool is_named = markers->input->options->step;
    sb_loops loops = sb_find_loops(markers, is_named ? SB_STEP_IS_NAMED : 0);
    sb_find_nested_loops(&loops);
    bool *is_outer = sb_allocate(loops.count + 1);
    SB_EACH (loop, loops) {
        /* Each turn of a named line is a step, unless the line has inner loops. */
        if (is_named && !loop->call_count)
            is_outer[loop - loops.items] |= !(loop->first->traits & SB_STEP_IN_MODEL);
    }
    SB_EACH (loop, loops) {
        if (is_outer[loop - loops.items] || (!is_named && !can_be_step(loop)) ||
            !rule_out_outer_loops(markers, &loops, loop, is_outer))
            continue;
        const struct sb_marker *opener = is_named ? loop->first : opener_of(markers, loop);
        *SB_APPEND(*choices) = (struct sb_step_choice){
            .source = is_named ? SB_STEPS_BY_LINE : SB_STEPS_BY_CALLS,
            .opener = number_of(markers, opener),
            .counter = number_of(markers, opener == loop->first ? opener : loop->last),
            .stack = opener->traits & SB_STEP_IS_OWN ? opener->stack : first_own_stack(loop),
            .weight = weight_of(loop),
        };
    }
    free(is_outer);
    sb_loops_free(&loops);
    SB_SORT(*choices, by_weight);
}

static bool has_any_word(const char *name, const char *const *words)
{
    while (*words && !strcasestr(name, *words))
        words++;
    return *words;
}

enum range_rank {
    NO_STEP,
    AROUND_STEPS,   /* each holds several turns of the loop that the calls show */
    LIKE_THE_CALLS, /* each holds one */
    CALLED_STEP,
    NAMED,
};

/* `turn` marks the loop that the calls show, if there is one. */
static enum range_rank rank_of(const struct sb_marker *range, const struct sb_marker *turn)
{
    static const char *const step_words[] = {"step", "iter", "batch", "frame", "token", NULL};
    static const char *const other_words[] = {"epoch", "micro", "substep", "layer", "aten::", NULL};
    if (range->traits & SB_STEP_IS_NAMED)
        return NAMED;
    if (range->count < LEAST_LONG_TURNS || has_any_word(range->range, other_words))
        return NO_STEP;
    bool is_apart = turn && sb_marker_overlap(range, turn) < 0.25;
    uint64_t calls = sb_max(sb_marker_span_calls(range), turn ? sb_marker_span_calls(turn) : 1);
    if ((double)range->calls_inside < LEAST_RANGE_SHARE * (double)calls ||
        (is_apart && span_ns(range) < span_ns(turn)))
        return NO_STEP;
    if (has_any_word(range->range, step_words))
        return CALLED_STEP;
    if (is_apart)
        return NO_STEP;
    if (turn && range->count > turn->count + turn->count / 4)
        return NO_STEP;
    if (turn && range->count >= turn->count - turn->count / 4)
        return LIKE_THE_CALLS;
    return range->count >= LEAST_TURNS ? AROUND_STEPS : NO_STEP;
}

/* Of two ranges of one rank, the outer one; but of those around steps, the inner one. */
static bool is_better(const struct sb_marker *range, const struct sb_marker *other,
                      enum range_rank rank)
{
    if (rank == NAMED || (rank == AROUND_STEPS && range->count != other->count))
        return range->count > other->count;
    if (range->count + 1 < other->count || other->count + 1 < range->count)
        return range->count < other->count;
    return range->calls_inside > other->calls_inside;
}

static const struct sb_marker *choose_range(const struct sb_markers *markers,
                                            const struct sb_marker *turn)
{
    const struct sb_marker *best = NULL;
    enum range_rank best_rank = NO_STEP;
    SB_EACH (marker, markers->all) {
        enum range_rank rank = marker->kind == SB_MARKER_RANGE ? rank_of(marker, turn) : NO_STEP;
        if (rank > best_rank || (best && rank == best_rank && is_better(marker, best, rank))) {
            best = marker;
            best_rank = rank;
        }
    }
    return best;
}

sb_step_choices sb_choose_steps(const struct sb_markers *markers)
{
    sb_step_choices choices = {0};
    choose_by_calls(markers, &choices);
    const struct sb_marker *range =
        choose_range(markers, choices.count ? &markers->all.items[choices.items->counter] : NULL);
    if (!range)
        return choices;
    uint32_t number = number_of(markers, range);
    *SB_APPEND(choices) =
        (struct sb_step_choice){SB_STEPS_BY_RANGE, number, number, range->stack, INFINITY};
    SB_SORT(choices, by_weight);
    return choices;
}
