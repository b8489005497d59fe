#include "analysis/timeline/polling_loops.h"

/* The shim ends a polling loop when busy gaps make up this part of it so far, which one interrupt
 * does early on. Here the whole loop is known. */
#define LOOP_PER_GAP 8
#define LONGEST_INTERRUPT_NS SB_MS

/* Between two queries of one turn, with our hooks. */
#define LONGEST_STEP_NS (50 * SB_US)

/* A call keeps every operation since its entry in memory, so it may not grow without end. */
#define MAX_JOINED 256
#define MAX_CALLS_IN_TURN 64

static uint64_t gap_ns(const struct sb_call *before, const struct sb_call *after)
{
    return sb_minus_or_zero(after->entry.entry_ns, before->exit.return_ns);
}

static bool is_same_line(struct sb_tracker *tracker, const struct sb_call *one,
                         const struct sb_call *other)
{
    return one->entry.api == other->entry.api && one->entry.range == other->entry.range &&
           sb_name_origin(tracker->input, one->entry.stack).site ==
               sb_name_origin(tracker->input, other->entry.stack).site;
}

static bool was_interrupted(struct sb_tracker *tracker, const struct sb_call *before,
                            const struct sb_call *poll)
{
    uint64_t ns = gap_ns(before, poll);
    return before->action == SB_ACTION_POLL && before->exit.result == SB_RESULT_NOT_READY &&
           sb_call_is_loop(poll) && ns <= LONGEST_INTERRUPT_NS &&
           ns <= sb_call_ns(poll) / LOOP_PER_GAP && sb_call_ns(before) <= LOOP_PER_GAP * ns &&
           is_same_line(tracker, before, poll);
}

static bool found_it_done(const struct sb_call *poll)
{
    return poll->exit.result == SB_RESULT_SUCCESS && !sb_call_is_loop(poll);
}

/* The loop as a whole waits for all that it was told had ended, and so for the last of that. */
static bool take_over(struct sb_call *poll, struct sb_call *before)
{
    if (before->action != SB_ACTION_POLL || !poll->awaited ||
        poll->joined + before->joined >= MAX_JOINED)
        return false;
    if (before->exit.result == SB_RESULT_SUCCESS)
        sb_op_follow(poll->awaited, before->awaited, SB_LINK_PLAIN);
    if (found_it_done(poll)) {
        poll->entry.stack = before->entry.stack;
        poll->entry.api = before->entry.api;
        poll->entry.flags |= before->entry.flags & SB_CALL_SHARED_EVENT;
    }
    uint32_t *polls = &poll->exit.detail.poll.polls;
    *polls = (uint32_t)sb_min((uint64_t)*polls + before->exit.detail.poll.polls, UINT32_MAX);
    poll->entry.entry_ns = sb_min(poll->entry.entry_ns, before->entry.entry_ns);
    poll->previous = before->previous;
    poll->joined += before->joined + 1;
    poll->is_turn |= before->is_turn;
    before->is_taken_over = true;
    return true;
}

/* A query that found its work done does not show that the loop went on; the pieces around it do. */
static void take_over_pieces(struct sb_tracker *tracker, struct sb_call *poll,
                             struct sb_call *before)
{
    while (take_over(poll, before) && found_it_done(before)) {
        const struct sb_call *taken = before;
        before = sb_window_call(tracker, taken->previous);
        if (!before || gap_ns(before, taken) > LONGEST_STEP_NS ||
            !is_same_line(tracker, before, taken))
            return;
    }
}

static void meet_other_calls(struct sb_tracker *tracker, struct sb_call *poll,
                             struct sb_call *other)
{
    poll->is_turn = true;
    poll->entry.entry_ns = sb_min(poll->entry.entry_ns, other->exit.return_ns);
    for (unsigned i = 0; other && i < MAX_CALLS_IN_TURN; i++) {
        struct sb_call *before = sb_window_call(tracker, other->previous);
        if (before && before->action == SB_ACTION_POLL) {
            before->is_turn = true;
            before->exit.return_ns = sb_max(before->exit.return_ns, other->entry.entry_ns);
            if (before->awaited && before->exit.result == SB_RESULT_NOT_READY)
                before->wait = SB_WAIT_UNENDED;
            return;
        }
        other = before;
    }
}

void sb_join_loop(struct sb_tracker *tracker, struct sb_call *poll)
{
    struct sb_call *before = sb_window_call(tracker, poll->previous);
    if (!before)
        return;
    if (!(poll->exit.flags & SB_RETURN_LOOP_RESUMED)) {
        if (was_interrupted(tracker, before, poll))
            take_over(poll, before);
    } else if (before->action == SB_ACTION_POLL) {
        take_over_pieces(tracker, poll, before);
    } else {
        meet_other_calls(tracker, poll, before);
    }
}

/* A loop that someone is waiting on asks at least this often. */
#define LONGEST_EAGER_GAP_NS (5 * SB_MS)

void sb_count_poll(struct sb_tracker *tracker, const struct sb_call *call)
{
    struct sb_thread_state *thread = &tracker->threads.items[call->entry.thread];
    uint64_t polls = sb_max(call->exit.detail.poll.polls, 1);
    if (sb_call_is_loop(call) && sb_call_ns(call) / polls <= LONGEST_EAGER_GAP_NS &&
        !sb_name_origin(tracker->input, call->entry.stack).role)
        thread->polls_eagerly = true;
}
