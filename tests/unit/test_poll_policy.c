/* Plays the watcher's poll policy against a made-up clock, and counts what it would cost. */
#include "watcher/poll_policy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define US 1000ULL
#define MS 1000000ULL
#define START_NS (1000 * MS)

enum spinning {
    NEVER,
    BRIEFLY,
    FREELY,
};

struct cost {
    uint64_t spun_ns;
    uint64_t longest_interval_ns;
    unsigned sleeps;
};

/* One stall, in which an operation ends every `every_ns`. A pass takes a microsecond. */
static struct cost stall(struct sb_poll_policy *policy, uint64_t for_ns, uint64_t every_ns,
                         enum spinning spinning)
{
    struct cost cost = {0};
    uint64_t next_end_ns = START_NS + every_ns;
    for (uint64_t now_ns = START_NS; now_ns < START_NS + for_ns;) {
        struct sb_poll_policy_input input = {
            .now_ns = now_ns,
            .last_active_ns = START_NS,
            .stalled_since_ns = START_NS,
            .in_call = true,
            .completed = now_ns >= next_end_ns,
            .pending = true,
            .may_spin = spinning == FREELY,
            .may_spin_briefly = spinning == BRIEFLY,
        };
        next_end_ns += input.completed ? every_ns : 0;
        uint64_t interval_ns = sb_poll_policy_next(policy, &input).ns;
        cost.spun_ns += interval_ns ? 0 : US;
        cost.sleeps += interval_ns != 0;
        cost.longest_interval_ns =
            interval_ns > cost.longest_interval_ns ? interval_ns : cost.longest_interval_ns;
        now_ns += interval_ns + US;
    }
    return cost;
}

static void short_operations_are_polled_without_a_sleep(void **state)
{
    (void)state;
    assert_int_equal(stall(&(struct sb_poll_policy){0}, 10 * MS, 50 * US, FREELY).sleeps, 0);
}

static void a_long_operation_is_polled_at_a_hundredth_of_its_age(void **state)
{
    (void)state;
    assert_in_range(
        stall(&(struct sb_poll_policy){0}, 10 * MS, 20 * MS, FREELY).longest_interval_ns, 90 * US,
        100 * US);
    struct cost cost = stall(&(struct sb_poll_policy){0}, 5000 * MS, 9000 * MS, FREELY);
    assert_in_range(cost.spun_ns, 1, MS);
    assert_in_range(cost.sleeps, 12000, 14000);
}

static void a_queue_of_long_operations_is_not_spun_on(void **state)
{
    (void)state;
    assert_in_range(stall(&(struct sb_poll_policy){0}, 1000 * MS, 5 * MS, FREELY).spun_ns, 1,
                    2 * MS);
}

static void a_program_that_wants_no_spinning_gets_none(void **state)
{
    (void)state;
    assert_int_equal(stall(&(struct sb_poll_policy){0}, 10 * MS, 50 * US, NEVER).spun_ns, 0);
}

static void a_shared_core_is_spun_on_for_a_small_part_of_a_stall(void **state)
{
    (void)state;
    assert_in_range(stall(&(struct sb_poll_policy){0}, 100 * MS, 50 * US, BRIEFLY).spun_ns, 3 * MS,
                    4 * MS);
}

/* A stall that began 100 ms ago, and another thread's last call `ago_ns` ago. */
static struct sb_poll_policy_input stall_beside_a_call(uint64_t ago_ns)
{
    return (struct sb_poll_policy_input){
        .now_ns = START_NS + 100 * MS,
        .last_active_ns = START_NS + 100 * MS - ago_ns,
        .stalled_since_ns = START_NS,
        .unstalled_active_ns = START_NS + 100 * MS - ago_ns,
        .in_call = true,
        .expected_stall = true,
        .pending = true,
    };
}

static void a_shared_core_is_left_to_a_thread_that_works_beside_a_stall(void **state)
{
    (void)state;
    struct sb_poll_policy policy = {0};
    struct sb_poll_policy_input input = stall_beside_a_call(10 * US);
    input.shares_core = input.may_spin_briefly = input.completed = true;
    for (int pass = 0; pass < 100; pass++) {
        struct sb_poll_interval interval = sb_poll_policy_next(&policy, &input);
        assert_int_equal(interval.ns, 400 * US);
        assert_int_equal(interval.waking, SB_WAKE_FOR_NONE);
        input.now_ns += 50 * US;
        input.last_active_ns = input.unstalled_active_ns = input.now_ns;
    }
    input.now_ns += 2 * MS;
    assert_in_range(sb_poll_policy_next(&policy, &input).ns, 0, 100 * US);
}

static void work_that_ended_before_a_stall_leaves_it_closely_polled(void **state)
{
    (void)state;
    struct sb_poll_policy_input input = stall_beside_a_call(100 * US);
    input.shares_core = true;
    input.last_active_ns = input.stalled_since_ns = input.now_ns - 50 * US;
    assert_int_equal(sb_poll_policy_next(&(struct sb_poll_policy){0}, &input).ns, 100 * US);
}

static void launches_beside_a_long_stall_do_not_wake_the_watcher(void **state)
{
    (void)state;
    struct sb_poll_policy_input input = stall_beside_a_call(10 * US);
    struct sb_poll_interval interval = sb_poll_policy_next(&(struct sb_poll_policy){0}, &input);
    assert_int_equal(interval.ns, 250 * US);
    assert_int_equal(interval.waking, SB_WAKE_FOR_NONE);

    input = stall_beside_a_call(5 * MS);
    interval = sb_poll_policy_next(&(struct sb_poll_policy){0}, &input);
    assert_int_equal(interval.ns, 400 * US);
    assert_int_equal(interval.waking, SB_WAKE_FOR_ANY);
}

static void a_launch_that_waits_for_its_turn_is_not_spun_on(void **state)
{
    (void)state;
    struct sb_poll_policy policy = {0};
    struct sb_poll_policy_input input = stall_beside_a_call(10 * US);
    input.may_spin = input.completed = true;
    input.expected_stall = false;
    for (int pass = 0; pass < 10; pass++) {
        assert_int_equal(sb_poll_policy_next(&policy, &input).ns, 250 * US);
        input.now_ns += 250 * US;
        input.last_active_ns = input.unstalled_active_ns = input.now_ns;
    }
    struct sb_poll_policy after = policy;
    struct sb_poll_policy_input launching = input;
    launching.stalled_since_ns = 0;
    assert_in_range(sb_poll_policy_next(&after, &launching).ns, 100 * US, MS);
    assert_int_equal(sb_poll_policy_next(&after, &launching).ns, MS);

    input.expected_stall = true;
    assert_int_equal(sb_poll_policy_next(&policy, &input).ns, 0);
}

static void close_polling_outlasts_a_busy_stall_only_briefly(void **state)
{
    (void)state;
    struct sb_poll_policy policy = {0};
    stall(&policy, 10 * MS, 50 * US, FREELY);
    struct sb_poll_policy_input input = {
        .now_ns = START_NS + 10 * MS, .pending = true, .may_spin = true};
    for (; input.last_active_ns = input.now_ns, !sb_poll_policy_next(&policy, &input).ns;
         input.now_ns += US)
        continue;
    assert_in_range(input.now_ns - START_NS - 10 * MS, MS, 5 * MS);
}

static void launches_that_share_marks_are_polled_each_millisecond_between_waits(void **state)
{
    (void)state;
    struct sb_poll_policy policy = {.alert_until_ns = START_NS + MS};
    struct sb_poll_policy_input input = {.now_ns = START_NS, .last_active_ns = START_NS};
    assert_int_equal(sb_poll_policy_next(&policy, &input).repeats, 0);
    input.shares_marks = true;
    struct sb_poll_interval interval = sb_poll_policy_next(&policy, &input);
    assert_int_equal(interval.ns * (1 + interval.repeats), MS);
}

static void an_idle_program_parks_the_watcher(void **state)
{
    (void)state;
    struct sb_poll_policy_input input = {.now_ns = START_NS + 5 * MS, .last_active_ns = START_NS};
    struct sb_poll_interval interval = sb_poll_policy_next(&(struct sb_poll_policy){0}, &input);
    assert_int_equal(interval.ns, SB_SLEEP_UNTIL_WOKEN);
    assert_int_equal(interval.waking, SB_WAKE_FOR_ANY);
}

static void launches_do_not_wake_a_busy_watcher(void **state)
{
    (void)state;
    struct sb_poll_policy_input input = {
        .now_ns = START_NS, .last_active_ns = START_NS, .pending = true};
    assert_int_equal(sb_poll_policy_next(&(struct sb_poll_policy){0}, &input).waking,
                     SB_WAKE_FOR_WAITS);
}

static void short_waits_on_a_shared_core_are_soon_left_alone(void **state)
{
    (void)state;
    struct sb_poll_policy policy = {0};
    struct sb_poll_policy_input input = {
        .now_ns = START_NS, .in_call = true, .expects_wait = true, .pending = true};
    struct sb_poll_interval interval = {0};
    for (int pass = 0; pass < 50; pass++) {
        input.now_ns += interval.ns;
        input.last_active_ns = input.stalled_since_ns = input.now_ns - 30 * US;
        interval = sb_poll_policy_next(&policy, &input);
    }
    assert_int_equal(interval.ns, MS);
    assert_int_equal(interval.waking, SB_WAKE_FOR_NONE);
    input.now_ns += interval.ns;
    assert_int_equal(sb_poll_policy_next(&policy, &input).ns, 100 * US);
}

static void waits_too_short_to_be_stalls_are_polled_at_the_busy_interval(void **state)
{
    (void)state;
    struct sb_poll_policy policy = {0};
    struct sb_poll_policy_input input = {.now_ns = START_NS, .pending = true, .may_spin = true};
    unsigned passes = 0;
    for (; input.now_ns < START_NS + 100 * MS; passes++) {
        input.last_active_ns = input.now_ns;
        input.in_call = input.expects_wait = passes % 3 == 0;
        struct sb_poll_interval interval = sb_poll_policy_next(&policy, &input);
        assert_int_equal(interval.ns, 250 * US);
        assert_int_equal(interval.waking, SB_WAKE_FOR_NONE);
        input.now_ns += interval.ns * (1 + interval.repeats);
    }
    assert_in_range(passes, 100, 125);

    input.stalled_since_ns = input.now_ns - 30 * US;
    assert_int_equal(sb_poll_policy_next(&policy, &input).ns, 0);
    input.stalled_since_ns = 0;
    assert_int_equal(sb_poll_policy_next(&policy, &input).repeats, 0);
}

static void slow_polls_begin_at_another_phase_after_each_rest(void **state)
{
    (void)state;
    struct sb_poll_policy policy = {0};
    unsigned in_tenth[10] = {0};
    for (uint64_t now_ns = START_NS; now_ns < START_NS + 1000 * MS; now_ns += 10 * MS) {
        struct sb_poll_policy_input input = {
            .now_ns = now_ns, .last_active_ns = now_ns, .pending = true};
        in_tenth[(sb_poll_policy_next(&policy, &input).ns - 1) * 10 / MS]++;
        assert_int_equal(sb_poll_policy_next(&policy, &input).ns, MS);
        input.now_ns += 5 * MS;
        input.pending = false;
        assert_int_equal(sb_poll_policy_next(&policy, &input).ns, SB_SLEEP_UNTIL_WOKEN);
    }
    for (size_t i = 0; i < 10; i++)
        assert_in_range(in_tenth[i], 8, 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_operations_are_polled_without_a_sleep),
        cmocka_unit_test(a_long_operation_is_polled_at_a_hundredth_of_its_age),
        cmocka_unit_test(a_queue_of_long_operations_is_not_spun_on),
        cmocka_unit_test(a_program_that_wants_no_spinning_gets_none),
        cmocka_unit_test(close_polling_outlasts_a_busy_stall_only_briefly),
        cmocka_unit_test(short_waits_on_a_shared_core_are_soon_left_alone),
        cmocka_unit_test(a_shared_core_is_spun_on_for_a_small_part_of_a_stall),
        cmocka_unit_test(a_shared_core_is_left_to_a_thread_that_works_beside_a_stall),
        cmocka_unit_test(work_that_ended_before_a_stall_leaves_it_closely_polled),
        cmocka_unit_test(launches_beside_a_long_stall_do_not_wake_the_watcher),
        cmocka_unit_test(a_launch_that_waits_for_its_turn_is_not_spun_on),
        cmocka_unit_test(waits_too_short_to_be_stalls_are_polled_at_the_busy_interval),
        cmocka_unit_test(slow_polls_begin_at_another_phase_after_each_rest),
        cmocka_unit_test(launches_that_share_marks_are_polled_each_millisecond_between_waits),
        cmocka_unit_test(an_idle_program_parks_the_watcher),
        cmocka_unit_test(launches_do_not_wake_a_busy_watcher),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
