#include "watcher/poll_policy.h"

#define US 1000ULL
#define MS 1000000ULL

/* In a stall, an operation is polled without pause while it is young, and then at a hundredth of
 * its age, which bounds the error of its share by about that fraction. */
#define SPIN_BELOW_AGE_NS (500 * US)
#define POLLS_PER_AGE 100
#define SHORTEST_REST_NS (25 * US)
#define SHORTEST_GENTLE_REST_NS (100 * US)
#define LONGEST_STALLED_REST_NS (400 * US)

/* Between stalls. A call that is likely to wait wakes the watcher from the longer rest, after which
 * it keeps to the shorter one for a while, so that a program of many short waits seldom pays. */
#define BUSY_REST_NS MS
#define ALERT_REST_NS (250 * US)
#define ALERT_FOR_NS (2 * MS)

/* Each poll takes the driver's lock from the program. Once this many have found its waits too short
 * to be stalls, the alert is kept by glances at its threads, with polls at the busy pace. */
#define CALM_AFTER_PASSES 8
#define RESTS_PER_CALM_PASS (BUSY_REST_NS / ALERT_REST_NS)

/* A program that has made no call for this long will not notice the cost of waking us. */
#define QUIET_NS (2 * MS)
#define QUIET_PENDING_REST_NS (2 * MS)
#define QUIET_IN_CALL_REST_NS (50 * MS)

/* Short stalls behind many short operations are over before a slow poll notices them. Each earns
 * credit, which is spent on polling closely while the next one's work is being enqueued. */
#define MAX_CREDIT_NS (4 * MS)
#define CREDIT_IDLE_NS (100 * US)

/* Where the watcher may share a core with the program, each poll of a short wait takes its time
 * from the program. After this many, waits are only noticed by slow polls, until one is long. */
#define MAX_SHORT_WAITS 32
#define LONG_WAIT_NS (200 * US)

/* There, short operations' durations are learnt from bursts, which take at most 4% of the core. */
#define BURST_NS (400 * US)
#define BURST_EVERY_NS (10 * MS)

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t since(uint64_t then_ns, uint64_t now_ns)
{
    return now_ns > then_ns ? now_ns - then_ns : 0;
}

/* Polls cost a thread that only waits nothing, but one that goes on beside it pays for each
 * wake-up, and on a shared core for each poll. */
static bool another_thread_works(const struct sb_pace_input *input)
{
    return input->unstalled_active_ns > input->stalled_since_ns &&
           since(input->unstalled_active_ns, input->now_ns) < QUIET_NS;
}

/* A launch among busy threads can wait long for the driver's lock, or for a core. */
static bool only_waits_its_turn(const struct sb_pace_input *input)
{
    return !input->expected_stall && another_thread_works(input);
}

static void follow_stall(struct sb_pace *pace, const struct sb_pace_input *input)
{
    if (input->stalled_since_ns != pace->stall_ns) {
        pace->stall_ns = input->stalled_since_ns;
        pace->completed_ns = input->stalled_since_ns;
        pace->gaps_ns[0] = pace->gaps_ns[1] = 0;
        pace->completions = 0;
    }
    if (!input->completed)
        return;
    uint64_t gap_ns = since(pace->completed_ns, input->now_ns);
    pace->gaps_ns[1] = pace->gaps_ns[0];
    pace->gaps_ns[0] = gap_ns;
    pace->completed_ns = input->now_ns;
    if (++pace->completions > 1 && gap_ns < SPIN_BELOW_AGE_NS && !only_waits_its_turn(input))
        pace->credit_ns = smaller(pace->credit_ns + 2 * gap_ns, MAX_CREDIT_NS);
}

static struct sb_rest rest_in_stall(struct sb_pace *pace, const struct sb_pace_input *input)
{
    if (input->shares_core && another_thread_works(input))
        return (struct sb_rest){.ns = LONGEST_STALLED_REST_NS};
    if (only_waits_its_turn(input))
        return (struct sb_rest){.ns = ALERT_REST_NS};
    /* After two long operations, the next is taken to be long as well. */
    uint64_t age_ns = larger(since(pace->completed_ns, input->now_ns),
                             smaller(pace->gaps_ns[0], pace->gaps_ns[1]));
    if (age_ns < SPIN_BELOW_AGE_NS && input->may_spin)
        return (struct sb_rest){0};
    if (input->may_spin_briefly && pace->completions > 1 && age_ns < BURST_NS) {
        if (since(pace->burst_ns, input->now_ns) >= BURST_EVERY_NS)
            pace->burst_ns = input->now_ns;
        if (since(pace->burst_ns, input->now_ns) < BURST_NS)
            return (struct sb_rest){0};
    }
    uint64_t shortest_ns = input->may_spin ? SHORTEST_REST_NS : SHORTEST_GENTLE_REST_NS;
    uint64_t longest_ns = another_thread_works(input) ? ALERT_REST_NS : LONGEST_STALLED_REST_NS;
    uint64_t ns = smaller(larger(age_ns / POLLS_PER_AGE, shortest_ns), longest_ns);
    return (struct sb_rest){.ns = ns,
                            .waking = ns > ALERT_REST_NS ? SB_WAKE_FOR_ANY : SB_WAKE_FOR_NONE};
}

static unsigned rests_per_alert_pass(const struct sb_pace *pace)
{
    return pace->calm_passes < CALM_AFTER_PASSES ? 1 : RESTS_PER_CALM_PASS;
}

static void follow_alert(struct sb_pace *pace, const struct sb_pace_input *input)
{
    if (input->stalled_since_ns || input->now_ns >= pace->alert_until_ns)
        pace->calm_passes = 0;
    else if (input->expects_wait && pace->calm_passes < CALM_AFTER_PASSES)
        pace->calm_passes++;
    if (input->was_woken || (input->expects_wait && !input->stalled_since_ns))
        pace->alert_until_ns = input->now_ns + ALERT_FOR_NS * rests_per_alert_pass(pace);
}

static struct sb_rest rest_between_stalls(const struct sb_pace *pace,
                                          const struct sb_pace_input *input)
{
    uint64_t quiet_ns = since(input->last_active_ns, input->now_ns);
    if (pace->credit_ns && input->may_spin) {
        if (input->pending || quiet_ns < CREDIT_IDLE_NS)
            return (struct sb_rest){0};
    } else if (pace->short_waits > MAX_SHORT_WAITS && quiet_ns < QUIET_NS) {
        return (struct sb_rest){.ns = BUSY_REST_NS};
    } else if (input->was_woken && input->expects_wait && input->pending) {
        return (struct sb_rest){.ns = SHORTEST_REST_NS};
    } else if (input->now_ns < pace->alert_until_ns) {
        return (struct sb_rest){.ns = ALERT_REST_NS, .repeats = rests_per_alert_pass(pace) - 1};
    } else if (quiet_ns < QUIET_NS) {
        return (struct sb_rest){.ns = BUSY_REST_NS, .waking = SB_WAKE_FOR_WAITS};
    }
    if (input->pending)
        return (struct sb_rest){.ns = QUIET_PENDING_REST_NS, .waking = SB_WAKE_FOR_ANY};
    return (struct sb_rest){.ns = input->in_call ? QUIET_IN_CALL_REST_NS : SB_REST_UNTIL_WOKEN,
                            .waking = SB_WAKE_FOR_ANY};
}

struct sb_rest sb_pace_next(struct sb_pace *pace, const struct sb_pace_input *input)
{
    if (input->stalled_since_ns)
        follow_stall(pace, input);
    follow_alert(pace, input);
    if (input->may_spin ||
        (input->stalled_since_ns && since(input->stalled_since_ns, input->now_ns) >= LONG_WAIT_NS))
        pace->short_waits = 0;
    else if (input->expects_wait && pace->short_waits <= MAX_SHORT_WAITS)
        pace->short_waits++;
    bool in_stall =
        input->stalled_since_ns && input->pending && pace->short_waits <= MAX_SHORT_WAITS;
    if (!in_stall && pace->spun)
        pace->credit_ns -= smaller(pace->credit_ns, since(pace->last_pass_ns, input->now_ns));
    struct sb_rest rest = in_stall ? rest_in_stall(pace, input) : rest_between_stalls(pace, input);
    pace->last_pass_ns = input->now_ns;
    pace->spun = !rest.ns;
    return rest;
}
