#include "analysis/steps/detection/nesting.h"

#define LEAST_OUTER_TURNS 3

/* A loop below this evenness stops for much of each turn of some other. */
#define BURSTS_BELOW 0.6
#define SHORT_BURSTS_BELOW 0.15
/* What happens by chance has many short gaps, and an evenness under 0.3. */
#define CHANCE_BELOW 0.4

#define LEAST_RATIO 1.5
#define MORE_CALLS_TIMES 4
#define MOST_ACCUMULATED_WITH_WAIT 8
#define MOST_ACCUMULATED 64
#define LEAST_TURNS_OF_VARYING_LENGTH 8

/* An outer loop with fewer turns than this part of the inner's turns in each is one of epochs. */
#define EPOCHS_ONE_IN 8
#define EPOCHS_AROUND_NESTED_ONE_IN 2

/* People log, evaluate and save each 10th, 25th or 500th step. */
#define ROUND_INTERVAL 5

/* An inner loop that pauses for several turns of the outer is not inside it. */
#define PAUSE_TURNS 3
#define MOST_PAUSED_SHARE 0.3

struct pair {
    const sb_loops *loops;
    const struct sb_loop *inner;
    const struct sb_loop *outer;
    double ratio;     /* the inner's turns in each of the outer's */
    bool is_constant; /* that number is always the same */
    uint32_t traits;  /* of the calls that the outer adds */
    bool is_complete; /* each of the inner's turns takes an input or gives a result */
};

static bool has_more_turns(const struct sb_loop *inner, const struct sb_loop *outer)
{
    return (double)sb_loop_turns(inner) >= LEAST_RATIO * (double)sb_loop_turns(outer);
}

static bool takes_turns_in_pause(const struct sb_loop *inner, const struct sb_loop *outer)
{
    size_t turns = 0;
    SB_EACH (at_ns, outer->first->first_ns)
        turns += *at_ns > inner->first->pause.from_ns && *at_ns < inner->first->pause.to_ns;
    return turns > PAUSE_TURNS;
}

static bool is_inside(const struct sb_loop *inner, const struct sb_loop *outer)
{
    double pause = outer->gap * PAUSE_TURNS;
    return sb_marker_overlap(outer->first, inner->first) >= 0.5 &&
           sb_marker_overlap(inner->first, outer->first) >= 0.4 &&
           !takes_turns_in_pause(inner, outer) &&
           sb_share_of_longer_gaps(inner->first->gaps, pause) <=
               sb_share_of_longer_gaps(outer->first->gaps, pause) + MOST_PAUSED_SHARE;
}

void sb_find_nested_loops(sb_loops *loops)
{
    SB_EACH (loop, *loops)
        for (const struct sb_loop *other = loops->items; other < loop && !loop->is_nested; other++)
            loop->is_nested =
                other->call_count && has_more_turns(other, loop) && is_inside(other, loop);
}

/* The outer's turns hold a second loop that could stand alone, as over an evaluation's batches. */
static bool has_second_phase(const struct pair *pair)
{
    for (const struct sb_loop *other = pair->loops->items; other < pair->outer; other++)
        if (other != pair->inner && other->traits & SB_STEP_LAUNCHES &&
            other->evenness < CHANCE_BELOW &&
            (other->is_nested || other->traits & (SB_STEP_WAITS | SB_STEP_UPLOADS)) &&
            is_inside(other, pair->outer) &&
            !sb_occurs_in_each_turn(other->first, pair->inner->first))
            return true;
    return false;
}

/* How many turns the inner had made by one of the outer's first. It stops at SB_MARKER_TIMES. */
static size_t turns_before(const struct sb_loop *inner, const struct sb_loop *outer, size_t turn)
{
    size_t turns = 0;
    SB_EACH (at_ns, inner->first->first_ns)
        turns += *at_ns < outer->first->first_ns.items[turn];
    return turns;
}

/* A transition may lead into a loop of the outer's own, such as one over the parameters. */
static uint32_t added_traits(const struct sb_markers *markers, const struct sb_loop *inner,
                             const struct sb_loop *outer)
{
    uint32_t traits = outer->traits;
    SB_EACH (marker, outer->markers)
        if ((*marker)->kind == SB_MARKER_TRANSITION && (*marker)->traits & ~traits &&
            !sb_occurs_in_each_turn(&markers->all.items[(*marker)->target], inner->first))
            traits |= (*marker)->traits;
    return traits;
}

/* Whether the inner's turns in each of the outer's can be a multiple of `unit`. The run may end
 * between two turns of the outer, and begin just before or after its first. */
static bool is_near_multiple(const struct sb_loop *inner, const struct sb_loop *outer,
                             uint64_t unit)
{
    uint64_t turns = sb_loop_turns(inner);
    uint64_t outer_turns = sb_loop_turns(outer);
    uint64_t nearest = (turns / outer_turns + unit / 2) / unit * unit;
    nearest += unit == 1 && turns % outer_turns > outer_turns / 2;
    return nearest * (outer_turns + 1) > turns && nearest * (outer_turns - 1) < turns;
}

/* Other calls now and then make the outer's gaps irregular, so its first turns are asked too. */
static bool has_constant_ratio(const struct sb_loop *inner, const struct sb_loop *outer)
{
    size_t third = turns_before(inner, outer, 2);
    bool begins_evenly = third < SB_MARKER_TIMES &&
                         third + turns_before(inner, outer, 0) == 2 * turns_before(inner, outer, 1);
    return (outer->is_regular || begins_evenly) && is_near_multiple(inner, outer, 1);
}

static bool has_round_ratio(const struct pair *pair)
{
    return pair->is_constant && is_near_multiple(pair->inner, pair->outer, ROUND_INTERVAL);
}

/* It has calls both before the inner's turns and after them, as nothing done now and then has. */
static bool encloses(const struct pair *pair)
{
    const struct sb_marker *inner = pair->inner->first;
    const struct sb_marker *first = pair->outer->first;
    const struct sb_marker *last = pair->outer->last;
    return first->kind == SB_MARKER_CALL && first->first.calls < inner->first.calls &&
           last->first.calls > inner->first.calls;
}

/* As under `if step % 10 == 0`, which is first true after one turn. A loop would make all ten. */
static bool begins_early(const struct sb_markers *markers, const struct pair *pair)
{
    const struct sb_input *input = markers->input;
    size_t before = turns_before(pair->inner, pair->outer, 0);
    return input->from_ns <= input->process->start_ns && pair->is_constant && before &&
           before < SB_MARKER_TIMES && 2 * (double)before < pair->ratio;
}

static bool is_among_few(const struct pair *pair, double one_in)
{
    return pair->ratio > one_in * (double)sb_loop_turns(pair->outer);
}

/* The inner's turns could stand alone, so the outer needs a reason: it accumulates gradients, or
 * iterates until it converges. */
static bool is_part_though_complete(const struct pair *pair)
{
    if (!pair->is_constant)
        return sb_loop_turns(pair->outer) >= LEAST_TURNS_OF_VARYING_LENGTH &&
               !(pair->inner->traits & (SB_STEP_IN_MODEL | SB_STEP_UPLOADS));
    double most = pair->traits & SB_STEP_WAITS ? MOST_ACCUMULATED_WITH_WAIT : MOST_ACCUMULATED;
    return pair->ratio < most + 0.5 && !is_among_few(pair, 1);
}

static bool is_part_by_shape(const struct pair *pair)
{
    bool is_plain = !pair->is_complete && !pair->inner->is_nested;
    /* A model's layer makes some calls twice, which is no loop of its own. */
    bool is_layer = !pair->is_complete && pair->inner->common_traits & SB_STEP_IN_MODEL;
    if (!(pair->traits & (SB_STEP_LAUNCHES | SB_STEP_UPLOADS)))
        return (is_plain || is_layer) && !is_among_few(pair, EPOCHS_ONE_IN) &&
               (pair->inner->call_count == 1 || !has_round_ratio(pair));
    if (encloses(pair) && !is_among_few(pair, 1) && !(pair->inner->traits & SB_STEP_UPLOADS) &&
        !(pair->is_complete && pair->inner->traits & SB_STEP_IN_MODEL))
        return true;
    bool brings_input = pair->traits & SB_STEP_UPLOADS && !pair->is_complete;
    if (!is_plain && !brings_input && pair->traits & SB_STEP_WAITS && has_round_ratio(pair))
        return false;
    if (!is_plain && pair->traits & SB_STEP_WAITS && has_second_phase(pair))
        return false;
    if (pair->is_complete)
        return is_part_though_complete(pair);
    return !is_among_few(pair,
                         pair->inner->is_nested ? EPOCHS_AROUND_NESTED_ONE_IN : EPOCHS_ONE_IN);
}

/* Steps come in bursts too, between evaluations, but they still fill much of the run. */
static bool is_burst_in_outer(const struct pair *pair)
{
    const struct sb_loop *inner = pair->inner;
    if (inner->evenness >= BURSTS_BELOW)
        return false;
    if (!pair->is_complete && !(inner->traits & SB_STEP_IS_KNOWN_STEP))
        return true;
    return pair->outer->evenness > inner->evenness && pair->outer->evenness >= CHANCE_BELOW &&
           (inner->evenness < SHORT_BURSTS_BELOW || !is_among_few(pair, 1));
}

static bool is_part(const struct sb_markers *markers, const struct pair *pair)
{
    const struct sb_loop *inner = pair->inner;
    const struct sb_loop *outer = pair->outer;
    if (is_burst_in_outer(pair))
        return true;
    /* A few calls that some steps make twice. */
    if (outer->is_regular && !inner->is_regular && pair->ratio < 2 &&
        outer->call_count > MORE_CALLS_TIMES * inner->call_count)
        return true;
    bool has_parts = has_more_turns(inner, outer) &&
                     sb_gap_quantile(outer->first->gaps, 25) >= LEAST_RATIO * inner->gap;
    if (!has_parts || outer->evenness < CHANCE_BELOW)
        return false;
    /* Reinforcement learning generates within each step of the optimizer. */
    if (inner->traits & SB_STEP_IS_KNOWN_STEP && !(inner->common_traits & SB_STEP_IN_MODEL))
        return pair->traits & ~inner->traits & SB_STEP_OPTIMIZES;
    /* A runtime's own thread copies and notes things for every operation, whatever the program. */
    bool is_bookkeeping =
        inner->call_count && !(inner->traits & (SB_STEP_IS_OWN | SB_STEP_LAUNCHES));
    if (pair->traits & SB_STEP_OPTIMIZES || (is_bookkeeping && pair->traits & SB_STEP_LAUNCHES))
        return true;
    if (inner->common_traits & pair->traits & SB_STEP_IN_MODEL && !pair->is_complete)
        return true;
    return !begins_early(markers, pair) && is_part_by_shape(pair);
}

enum sb_nesting sb_judge_nesting(const struct sb_markers *markers, const sb_loops *loops,
                                 const struct sb_loop *inner, const struct sb_loop *outer)
{
    if (!is_inside(inner, outer))
        return SB_NESTING_APART;
    if (sb_loop_turns(outer) < LEAST_OUTER_TURNS)
        return SB_NESTING_INNER_IS_STEP;
    struct pair pair = {
        .loops = loops,
        .inner = inner,
        .outer = outer,
        .ratio = (double)sb_loop_turns(inner) / (double)sb_loop_turns(outer),
        .is_constant = has_constant_ratio(inner, outer),
        .traits = added_traits(markers, inner, outer),
        .is_complete = inner->traits & (SB_STEP_WAITS | SB_STEP_UPLOADS),
    };
    if (is_part(markers, &pair))
        return SB_NESTING_INNER_IS_PART;
    bool is_logged = inner->evenness >= BURSTS_BELOW && outer->traits & SB_STEP_WAITS &&
                     has_round_ratio(&pair) && begins_early(markers, &pair);
    return is_logged ? SB_NESTING_INNER_IS_LOGGED : SB_NESTING_INNER_IS_STEP;
}
