#include "watcher/poll_policy.h"

#define US 1000ULL
#define MS 1000000ULL

/* In a stall, an operation is polled without pause while it is young, and then at a hundredth of
 * its age, which bounds the error of its share by about that fraction. */
#define SPIN_BELOW_AGE_NS (500 * US)
#define POLLS_PER_AGE 100
#define SHORTEST_INTERVAL_NS (25 * US)
#define SHORTEST_YIELDING_INTERVAL_NS (100 * US)
#define LONGEST_STALLED_INTERVAL_NS (400 * US)

/* Between stalls. A call that is likely to wait wakes the watcher from the longer sleep, after
 * which it keeps to the shorter one for a while, so that many short waits seldom pay for that. */
#define BUSY_INTERVAL_NS MS
#define ALERT_INTERVAL_NS (250 * US)
#define ALERT_FOR_NS (2 * MS)

/* Each poll takes the driver's lock from the program. Once this many have found its waits too short
 * to be stalls, the watcher checks only its threads that often, and polls at the busy interval. */
#define CALM_AFTER_PASSES 8
#define SLEEPS_PER_CALM_PASS (BUSY_INTERVAL_NS / ALERT_INTERVAL_NS)

/* A program that has made no call for this long will not notice the cost of waking us. */
#define QUIET_NS (2 * MS)
#define QUIET_PENDING_INTERVAL_NS (2 * MS)
#define QUIET_IN_CALL_INTERVAL_NS (50 * MS)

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

/* Beyond its share of a core, the watcher may use a little more, so that a single stall is polled
 * closely. Then it spins only in bursts, and its shortest sleep grows with the excess. Where even
 * that is not enough, the bursts end, and no call can wake it. */
#define CORE_PERCENT 10
#define FREE_EXCESS_NS (30 * MS)
#define EXCESS_NS_PER_SLEEP_NS 10
#define LONGEST_FORCED_SLEEP_NS (4 * MS)

/* Those bursts are long enough to hold a whole operation. They come after so much time in which it
 * would have spun, give or take a half, so that they find other operations in each step. */
#define CAPPED_BURST_NS MS
#define CAPPED_BURST_EVERY_NS (28 * MS)

#define GOLDEN_PHASE_STEP 40503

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
static bool another_thread_works(const struct sb_poll_policy_input *input)
{
    return input->unstalled_active_ns > input->stalled_since_ns &&
           since(input->unstalled_active_ns, input->now_ns) < QUIET_NS;
}

/* A launch among busy threads can wait long for the driver's lock, or for a core. */
static bool only_waits_its_turn(const struct sb_poll_policy_input *input)
{
    return !input->expected_stall && another_thread_works(input);
}

static void follow_stall(struct sb_poll_policy *policy, const struct sb_poll_policy_input *input)
{
    if (input->stalled_since_ns != policy->stall_ns) {
        policy->stall_ns = input->stalled_since_ns;
        policy->completed_ns = input->stalled_since_ns;
        policy->gaps_ns[0] = policy->gaps_ns[1] = 0;
        policy->completions = 0;
    }
    if (!input->completed)
        return;
    uint64_t gap_ns = since(policy->completed_ns, input->now_ns);
    policy->gaps_ns[1] = policy->gaps_ns[0];
    policy->gaps_ns[0] = gap_ns;
    policy->completed_ns = input->now_ns;
    if (++policy->completions > 1 && gap_ns < SPIN_BELOW_AGE_NS && !only_waits_its_turn(input))
        policy->credit_ns = smaller(policy->credit_ns + 2 * gap_ns, MAX_CREDIT_NS);
}

static bool is_in_burst(struct sb_poll_policy *policy, uint64_t now_ns)
{
    if (since(policy->burst_ns, now_ns) >= BURST_EVERY_NS)
        policy->burst_ns = now_ns;
    return since(policy->burst_ns, now_ns) < BURST_NS;
}

static struct sb_poll_interval interval_in_stall(struct sb_poll_policy *policy,
                                                 const struct sb_poll_policy_input *input)
{
    if (input->shares_core && another_thread_works(input))
        return (struct sb_poll_interval){.ns = LONGEST_STALLED_INTERVAL_NS};
    if (only_waits_its_turn(input))
        return (struct sb_poll_interval){.ns = ALERT_INTERVAL_NS};
    /* After two long operations, the next is taken to be long as well. */
    uint64_t age_ns = larger(since(policy->completed_ns, input->now_ns),
                             smaller(policy->gaps_ns[0], policy->gaps_ns[1]));
    if (age_ns < SPIN_BELOW_AGE_NS && input->may_spin)
        return (struct sb_poll_interval){0};
    if (input->may_spin_briefly && policy->completions > 1 && age_ns < BURST_NS &&
        is_in_burst(policy, input->now_ns))
        return (struct sb_poll_interval){0};
    uint64_t shortest_ns = input->may_spin ? SHORTEST_INTERVAL_NS : SHORTEST_YIELDING_INTERVAL_NS;
    uint64_t longest_ns =
        another_thread_works(input) ? ALERT_INTERVAL_NS : LONGEST_STALLED_INTERVAL_NS;
    uint64_t ns = smaller(larger(age_ns / POLLS_PER_AGE, shortest_ns), longest_ns);
    return (struct sb_poll_interval){
        .ns = ns, .waking = ns > ALERT_INTERVAL_NS ? SB_WAKE_FOR_ANY : SB_WAKE_FOR_NONE};
}

static unsigned sleeps_per_alert_pass(const struct sb_poll_policy *policy)
{
    return policy->calm_passes < CALM_AFTER_PASSES ? 1 : SLEEPS_PER_CALM_PASS;
}

static void follow_alert(struct sb_poll_policy *policy, const struct sb_poll_policy_input *input)
{
    if (input->stalled_since_ns || input->now_ns >= policy->alert_until_ns)
        policy->calm_passes = 0;
    else if (input->shares_marks)
        policy->calm_passes = CALM_AFTER_PASSES;
    else if (input->expects_wait && policy->calm_passes < CALM_AFTER_PASSES)
        policy->calm_passes++;
    if (input->was_woken || (input->expects_wait && !input->stalled_since_ns))
        policy->alert_until_ns = input->now_ns + ALERT_FOR_NS * sleeps_per_alert_pass(policy);
}

static struct sb_poll_interval interval_between_stalls(const struct sb_poll_policy *policy,
                                                       const struct sb_poll_policy_input *input)
{
    uint64_t quiet_ns = since(input->last_active_ns, input->now_ns);
    if (policy->credit_ns && input->may_spin) {
        if (input->pending || quiet_ns < CREDIT_IDLE_NS)
            return (struct sb_poll_interval){0};
    } else if (policy->short_waits > MAX_SHORT_WAITS && quiet_ns < QUIET_NS) {
        return (struct sb_poll_interval){.ns = BUSY_INTERVAL_NS};
    } else if (input->was_woken && input->expects_wait && input->pending) {
        return (struct sb_poll_interval){.ns = SHORTEST_INTERVAL_NS};
    } else if (input->now_ns < policy->alert_until_ns) {
        return (struct sb_poll_interval){.ns = ALERT_INTERVAL_NS,
                                         .repeats = sleeps_per_alert_pass(policy) - 1};
    } else if (quiet_ns < QUIET_NS) {
        return (struct sb_poll_interval){.ns = BUSY_INTERVAL_NS, .waking = SB_WAKE_FOR_WAITS};
    }
    if (input->pending)
        return (struct sb_poll_interval){.ns = QUIET_PENDING_INTERVAL_NS,
                                         .waking = SB_WAKE_FOR_ANY};
    return (struct sb_poll_interval){.ns = input->in_call ? QUIET_IN_CALL_INTERVAL_NS
                                                          : SB_SLEEP_UNTIL_WOKEN,
                                     .waking = SB_WAKE_FOR_ANY};
}

/* Slow polls begin when a launch wakes the watcher or a wait ends, so they would find the same work
 * running in every step, and never tell its length. Their first interval is therefore cut to a part
 * that differs each time. Steps of the golden ratio spread those parts evenly. */
static void vary_first_slow_poll(struct sb_poll_policy *policy, struct sb_poll_interval *interval)
{
    bool is_slow = interval->ns == BUSY_INTERVAL_NS || interval->ns == QUIET_PENDING_INTERVAL_NS;
    if (is_slow && !policy->was_slow) {
        policy->phase += GOLDEN_PHASE_STEP;
        interval->ns =
            larger(interval->ns * policy->phase / UINT16_MAX, SHORTEST_YIELDING_INTERVAL_NS);
    }
    policy->was_slow = is_slow;
}

static bool is_in_capped_burst(struct sb_poll_policy *policy, uint64_t now_ns)
{
    uint64_t passed_ns = smaller(since(policy->last_pass_ns, now_ns), LONGEST_STALLED_INTERVAL_NS);
    policy->until_burst_ns = since(passed_ns, policy->until_burst_ns);
    if (!policy->until_burst_ns) {
        policy->burst_ns = now_ns;
        policy->burst_phase += GOLDEN_PHASE_STEP;
        policy->until_burst_ns =
            CAPPED_BURST_EVERY_NS / 2 + CAPPED_BURST_EVERY_NS * policy->burst_phase / UINT16_MAX;
    }
    return since(policy->burst_ns, now_ns) < CAPPED_BURST_NS;
}

static void keep_to_share(struct sb_poll_policy *policy, const struct sb_poll_policy_input *input,
                          struct sb_poll_interval *interval)
{
    uint64_t share_ns = since(policy->last_pass_ns, input->now_ns) * CORE_PERCENT / 100;
    policy->excess_cpu_ns =
        since(share_ns, policy->excess_cpu_ns + since(policy->last_cpu_ns, input->own_cpu_ns));
    policy->last_cpu_ns = input->own_cpu_ns;
    if (policy->excess_cpu_ns <= FREE_EXCESS_NS)
        return;
    uint64_t least_ns = smaller(SHORTEST_INTERVAL_NS + (policy->excess_cpu_ns - FREE_EXCESS_NS) /
                                                           EXCESS_NS_PER_SLEEP_NS,
                                LONGEST_FORCED_SLEEP_NS);
    if (least_ns > LONGEST_STALLED_INTERVAL_NS && input->in_call)
        *interval = (struct sb_poll_interval){.ns = least_ns};
    else if (interval->ns || !input->pending ||
             !(input->may_spin_briefly || is_in_capped_burst(policy, input->now_ns)))
        interval->ns = larger(interval->ns, least_ns);
}

struct sb_poll_interval sb_poll_policy_next(struct sb_poll_policy *policy,
                                            const struct sb_poll_policy_input *input)
{
    if (input->stalled_since_ns)
        follow_stall(policy, input);
    follow_alert(policy, input);
    if (input->may_spin ||
        (input->stalled_since_ns && since(input->stalled_since_ns, input->now_ns) >= LONG_WAIT_NS))
        policy->short_waits = 0;
    else if (input->expects_wait && policy->short_waits <= MAX_SHORT_WAITS)
        policy->short_waits++;
    bool in_stall =
        input->stalled_since_ns && input->pending && policy->short_waits <= MAX_SHORT_WAITS;
    if (!in_stall && policy->spun)
        policy->credit_ns -= smaller(policy->credit_ns, since(policy->last_pass_ns, input->now_ns));
    struct sb_poll_interval interval =
        in_stall ? interval_in_stall(policy, input) : interval_between_stalls(policy, input);
    vary_first_slow_poll(policy, &interval);
    policy->spun = !interval.ns;
    keep_to_share(policy, input, &interval);
    policy->last_pass_ns = input->now_ns;
    return interval;
}
