/* How closely the watcher brackets the end of each kernel, and what that costs. The simulation is
 * exact, so each bound lies just past what the watcher achieves: a slower poll or a busier loop
 * fails here. */
#include "watcher_simulation.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define US 1000ULL
#define MS 1000000ULL

/* Whatever the program, every kernel is reported, and its true end lies within its bracket. */
static struct outcome watch(struct program program)
{
    struct outcome outcome = simulate(program);
    assert_int_equal(outcome.kernels_reported, program.rounds * program.kernels_per_round);
    assert_int_equal(outcome.ends_outside_bracket, 0);
    return outcome;
}

static void a_long_kernel_is_bracketed_to_a_hundredth_of_its_length(void **state)
{
    (void)state;
    struct outcome seen =
        watch((struct program){.rounds = 10, .kernels_per_round = 10, .kernel_ns = 10 * MS});
    assert_int_equal(seen.kernels_reported_alone, 100);
    assert_in_range(seen.widest_bracket_ns, 0, 110 * US);
    assert_in_range(seen.core_per_mille, 0, 50);
}

static void a_very_long_kernel_costs_under_a_hundredth_of_a_core(void **state)
{
    (void)state;
    struct outcome seen =
        watch((struct program){.rounds = 1, .kernels_per_round = 10, .kernel_ns = 500 * MS});
    assert_in_range(seen.widest_bracket_ns, 0, 410 * US);
    assert_in_range(seen.core_per_mille, 0, 9);
}

static void short_kernels_behind_a_long_one_are_each_seen_to_end(void **state)
{
    (void)state;
    struct outcome seen = watch((struct program){
        .rounds = 10, .kernels_per_round = 101, .first_kernel_ns = 10 * MS, .kernel_ns = 20 * US});
    /* Those that end within the long kernel's last poll interval may share its record. */
    assert_in_range(seen.kernels_reported_alone, 950, 1010);
    assert_in_range(seen.mean_lateness_ns, 0, 4 * US);
    assert_in_range(seen.widest_bracket_ns, 0, 110 * US);
    assert_in_range(seen.core_per_mille, 0, 310);
}

static void after_one_stall_short_kernels_are_followed_while_they_are_launched(void **state)
{
    (void)state;
    struct outcome seen =
        watch((struct program){.rounds = 5, .kernels_per_round = 100, .kernel_ns = 50 * US});
    assert_in_range(seen.kernels_reported_alone, 490, 500);
    assert_in_range(seen.mean_lateness_ns, 0, 6 * US);
}

static void a_short_wait_between_pieces_of_host_work_is_not_slept_through(void **state)
{
    (void)state;
    struct outcome seen = watch((struct program){
        .rounds = 200, .kernels_per_round = 1, .kernel_ns = 300 * US, .host_work_ns = 1500 * US});
    assert_in_range(seen.widest_bracket_ns, 0, 3 * US);
    assert_in_range(seen.core_per_mille, 0, 170);
}

static void no_stream_of_stalls_takes_more_than_its_share_of_a_core(void **state)
{
    (void)state;
    for (uint64_t kernel_ns = 20 * US; kernel_ns < 2 * MS; kernel_ns *= 2) {
        struct outcome seen =
            watch((struct program){.rounds = 50, .kernels_per_round = 400, .kernel_ns = kernel_ns});
        /* A tenth, and 40 ms. */
        assert_in_range(seen.core_per_mille, 0, 102 + 1000 * (40 * MS) / (20000 * kernel_ns));
        assert_in_range(seen.mean_lateness_ns, 0, 65 * US);
        assert_in_range(seen.kernels_reported_alone, 1000, 20000);
    }
}

static void beyond_its_share_it_comes_to_time_each_kernel_of_a_step(void **state)
{
    (void)state;
    struct outcome seen =
        watch((struct program){.rounds = 200, .kernels_per_round = 100, .kernel_ns = 420 * US});
    assert_in_range(seen.places_timed, 80, 100);
}

static void on_one_core_long_kernels_are_bracketed_as_closely(void **state)
{
    (void)state;
    struct outcome seen = watch((struct program){
        .rounds = 10, .kernels_per_round = 10, .kernel_ns = 10 * MS, .has_one_core = true});
    assert_int_equal(seen.kernels_reported_alone, 100);
    assert_in_range(seen.widest_bracket_ns, 0, 110 * US);
    assert_in_range(seen.core_per_mille, 0, 35);
}

static void on_one_core_short_kernels_are_sampled_in_bursts(void **state)
{
    (void)state;
    struct outcome seen = watch((struct program){
        .rounds = 10, .kernels_per_round = 200, .kernel_ns = 50 * US, .has_one_core = true});
    assert_in_range(seen.kernels_reported_alone, 70, 100);
    assert_in_range(seen.mean_lateness_ns, 0, 100 * US);
    assert_in_range(seen.widest_bracket_ns, 0, 1020 * US);
    assert_in_range(seen.core_per_mille, 0, 100);
}

static void beside_waits_that_yield_the_watcher_never_spins(void **state)
{
    (void)state;
    struct outcome seen = watch((struct program){
        .rounds = 10, .kernels_per_round = 200, .kernel_ns = 50 * US, .yields = true});
    assert_in_range(seen.mean_lateness_ns, 0, 105 * US);
    assert_in_range(seen.widest_bracket_ns, 0, 1020 * US);
    assert_in_range(seen.core_per_mille, 0, 60);
}

static void kernels_that_nothing_waits_for_are_polled_every_two_milliseconds(void **state)
{
    (void)state;
    struct outcome seen = watch((struct program){.rounds = 5,
                                                 .kernels_per_round = 10,
                                                 .kernel_ns = 10 * MS,
                                                 .host_work_ns = 110 * MS,
                                                 .skips_wait = true});
    assert_in_range(seen.widest_bracket_ns, 0, 2020 * US);
    assert_in_range(seen.core_per_mille, 0, 2);
}

static void idleness_costs_nothing_and_the_next_launch_ends_it(void **state)
{
    (void)state;
    struct program program = {
        .rounds = 5, .kernels_per_round = 1, .kernel_ns = MS, .host_work_ns = 1000 * MS};
    struct outcome seen = watch(program);
    assert_in_range(seen.widest_bracket_ns, 0, 35 * US);
    assert_in_range(seen.core_per_mille, 0, 1);
    assert_int_equal(seen.wake_calls, program.rounds - 1);
    program.host_work_ns *= 100;
    assert_int_equal(watch(program).sleeps, seen.sleeps);
}

static void launches_that_the_gpu_keeps_up_with_are_polled_each_millisecond(void **state)
{
    (void)state;
    struct outcome seen =
        watch((struct program){.rounds = 1, .kernels_per_round = 20000, .kernel_ns = 2 * US});
    assert_in_range(seen.worst_lateness_ns, 0, 1020 * US);
    assert_in_range(seen.core_per_mille, 0, 8);
    assert_in_range(seen.wake_calls, 0, 1);
}

static void many_brief_waits_seldom_pay_for_waking_the_watcher(void **state)
{
    (void)state;
    struct outcome seen =
        watch((struct program){.rounds = 10000, .kernels_per_round = 1, .kernel_ns = 5 * US});
    assert_in_range(seen.worst_lateness_ns, 0, 1030 * US);
    assert_in_range(seen.core_per_mille, 0, 32);
    assert_in_range(seen.wake_calls, 0, 55);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_kernel_is_bracketed_to_a_hundredth_of_its_length),
        cmocka_unit_test(a_very_long_kernel_costs_under_a_hundredth_of_a_core),
        cmocka_unit_test(short_kernels_behind_a_long_one_are_each_seen_to_end),
        cmocka_unit_test(after_one_stall_short_kernels_are_followed_while_they_are_launched),
        cmocka_unit_test(a_short_wait_between_pieces_of_host_work_is_not_slept_through),
        cmocka_unit_test(no_stream_of_stalls_takes_more_than_its_share_of_a_core),
        cmocka_unit_test(beyond_its_share_it_comes_to_time_each_kernel_of_a_step),
        cmocka_unit_test(on_one_core_long_kernels_are_bracketed_as_closely),
        cmocka_unit_test(on_one_core_short_kernels_are_sampled_in_bursts),
        cmocka_unit_test(beside_waits_that_yield_the_watcher_never_spins),
        cmocka_unit_test(kernels_that_nothing_waits_for_are_polled_every_two_milliseconds),
        cmocka_unit_test(idleness_costs_nothing_and_the_next_launch_ends_it),
        cmocka_unit_test(launches_that_the_gpu_keeps_up_with_are_polled_each_millisecond),
        cmocka_unit_test(many_brief_waits_seldom_pay_for_waking_the_watcher),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
