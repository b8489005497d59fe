/* The sampler's intervals, on a clock of the test's own. */
#include "core/base.h"
#include "sampler/intervals.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

struct totals {
    uint64_t passes;
    uint64_t cpu_ns;
    uint64_t longest_ns;
};

/* A steady_ns of 0 in `input` stands for a gap that goes on. */
static struct totals run(struct sb_sampling_facts input, uint64_t pass_ns, uint64_t for_ns)
{
    struct sb_sampling_history history = {0};
    struct totals totals = {0};
    bool is_one_gap = !input.steady_ns;
    for (; input.now_ns < for_ns; totals.passes++) {
        input.own_cpu_ns = totals.cpu_ns += pass_ns;
        input.steady_ns = is_one_gap ? input.now_ns : input.steady_ns;
        uint64_t ns = sb_next_sampling_pause(&history, &input).ns;
        totals.longest_ns = ns > totals.longest_ns ? ns : totals.longest_ns;
        input.now_ns += pass_ns + ns;
    }
    return totals;
}

static void short_gaps_get_a_sample_every_millisecond(void **state)
{
    (void)state;
    struct sb_sampling_facts input = {.steady_ns = 5 * SB_MS, .samples = 1};
    assert_in_range(run(input, 20 * SB_US, 10 * SB_SECOND).passes, 9000, 10500);
}

static void a_long_launch_bound_loop_gets_fifty_samples_a_second(void **state)
{
    (void)state;
    struct sb_sampling_facts input = {.steady_ns = 10 * SB_US, .samples = 1};
    assert_in_range(run(input, 20 * SB_US, 40 * SB_MS).passes, 15, 25);
    assert_in_range(run(input, 20 * SB_US, 100 * SB_SECOND).passes, 4800, 5300);
}

static void an_idle_hour_costs_little_but_has_no_long_hole(void **state)
{
    (void)state;
    struct totals totals =
        run((struct sb_sampling_facts){.samples = 1}, 20 * SB_US, 3600 * SB_SECOND);
    assert_in_range(totals.passes, 3 * 3600, 5 * 3600);
    assert_true(totals.longest_ns < 400 * SB_MS);
}

static void costly_samples_are_taken_less_often(void **state)
{
    (void)state;
    struct sb_sampling_facts input = {.steady_ns = SB_MS, .samples = 1};
    assert_true(run(input, 500 * SB_US, 100 * SB_SECOND).cpu_ns < 5100 * SB_MS);
    input.shares_core = true;
    assert_true(run(input, 500 * SB_US, 100 * SB_SECOND).cpu_ns < SB_SECOND);
}

static void many_threads_do_not_swell_the_recording(void **state)
{
    (void)state;
    struct sb_sampling_facts input = {.steady_ns = SB_MS, .samples = 100};
    assert_true(run(input, SB_US, 100 * SB_SECOND).passes * input.samples < 100 * 2600ULL);
    assert_true(sb_stack_allowance_bytes(365 * SB_SECOND * 86400) < 64U << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_gaps_get_a_sample_every_millisecond),
        cmocka_unit_test(a_long_launch_bound_loop_gets_fifty_samples_a_second),
        cmocka_unit_test(an_idle_hour_costs_little_but_has_no_long_hole),
        cmocka_unit_test(costly_samples_are_taken_less_often),
        cmocka_unit_test(many_threads_do_not_swell_the_recording),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
