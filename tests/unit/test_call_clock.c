/* Plays the calls' clock against a made-up processor, whose true time is known. */
#include "core/call_clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#define READING_NS 20

struct machine {
    struct sb_call_clock clock;
    double ticks_per_ns;
    double ticks;
    uint64_t ns;
    uint64_t interruption_ns; /* falls after every third true reading, before its count */
    unsigned seed;
};

struct errors {
    uint64_t most_ahead_ns;
    uint64_t most_behind_ns;
    unsigned readings;
    unsigned true_readings;
};

static struct machine machine_at(double ticks_per_ns)
{
    return (struct machine){.ticks_per_ns = ticks_per_ns, .ticks = 7e12, .ns = 5000 * SB_SECOND};
}

static void pass(struct machine *machine, uint64_t ns)
{
    machine->ns += ns;
    machine->ticks += (double)ns * machine->ticks_per_ns;
}

static uint64_t read_truly(struct machine *machine, bool is_interrupted)
{
    uint64_t ticks_before = (uint64_t)machine->ticks;
    pass(machine, READING_NS);
    uint64_t ns = machine->ns;
    pass(machine, READING_NS + (is_interrupted ? machine->interruption_ns : 0));
    return sb_call_clock_anchor(&machine->clock, ticks_before, ns, (uint64_t)machine->ticks);
}

static struct errors play(struct machine *machine, uint64_t for_ns)
{
    struct errors errors = {0};
    for (uint64_t end_ns = machine->ns + for_ns; machine->ns < end_ns; errors.readings++) {
        pass(machine, (uint64_t)rand_r(&machine->seed) % (4 * SB_US));
        uint64_t previous_ns = machine->clock.latest_ns;
        uint64_t asked_ns = machine->ns;
        uint64_t ns = sb_call_clock_carry(&machine->clock, (uint64_t)machine->ticks);
        if (!ns)
            ns = read_truly(machine, ++errors.true_readings % 3 == 0);
        assert_true(ns >= previous_ns);
        if (ns > machine->ns + errors.most_ahead_ns)
            errors.most_ahead_ns = ns - machine->ns;
        if (ns + errors.most_behind_ns < asked_ns)
            errors.most_behind_ns = asked_ns - ns;
    }
    return errors;
}

static void assert_is_close_and_cheap(struct machine *machine)
{
    struct errors errors = play(machine, 200 * SB_MS);
    assert_int_equal(errors.most_ahead_ns, 0);
    assert_in_range(errors.most_behind_ns, 0, 150);
    assert_in_range(errors.true_readings, 1, errors.readings / 5);
}

static void it_lags_a_little_at_any_rate(void **state)
{
    (void)state;
    const double rates[] = {0.1, 1.0, 2.1, 2.9937, 5.8};
    for (size_t i = 0; i < SB_LENGTH(rates); i++) {
        struct machine machine = machine_at(rates[i]);
        assert_is_close_and_cheap(&machine);
    }
}

static void an_interrupted_reading_is_not_carried_on(void **state)
{
    (void)state;
    struct machine machine = machine_at(2.1);
    machine.interruption_ns = 5 * SB_US;
    assert_is_close_and_cheap(&machine);
}

static void a_long_pause_costs_no_accuracy(void **state)
{
    (void)state;
    struct machine machine = machine_at(2.1);
    for (uint64_t pause_ns = SB_MS; pause_ns < 10000 * SB_SECOND; pause_ns *= 9) {
        assert_is_close_and_cheap(&machine);
        pass(&machine, pause_ns);
    }
}

/* Time daemons slew by up to a twelfth. */
static void a_slewed_clock_is_soon_followed(void **state)
{
    (void)state;
    const double factors[] = {1.083, 0.917, 1.0005};
    for (size_t i = 0; i < SB_LENGTH(factors); i++) {
        struct machine machine = machine_at(2.1);
        play(&machine, 55 * SB_MS);
        machine.ticks_per_ns *= factors[i];
        struct errors errors = play(&machine, 35 * SB_MS);
        assert_in_range(errors.most_ahead_ns + errors.most_behind_ns, 0, 10 * SB_US);
        assert_is_close_and_cheap(&machine);
    }
}

/* As over a suspension, or when the process is restored on another host. */
static void a_jump_of_the_counter_costs_no_accuracy(void **state)
{
    (void)state;
    const double jumps[] = {-6e12, 1e6, 1e10};
    for (size_t i = 0; i < SB_LENGTH(jumps); i++) {
        struct machine machine = machine_at(2.1);
        play(&machine, 55 * SB_MS);
        machine.ticks += jumps[i];
        assert_is_close_and_cheap(&machine);
    }
}

static void a_counter_that_stands_still_is_never_used(void **state)
{
    (void)state;
    struct machine machine = machine_at(0);
    struct errors errors = play(&machine, 100 * SB_MS);
    assert_int_equal(errors.true_readings, errors.readings);
}

static void a_dropped_anchor_is_not_carried_on(void **state)
{
    (void)state;
    struct machine machine = machine_at(2.1);
    play(&machine, 55 * SB_MS);
    read_truly(&machine, false);
    assert_int_not_equal(sb_call_clock_carry(&machine.clock, (uint64_t)machine.ticks), 0);
    sb_call_clock_drop_anchor(&machine.clock);
    assert_int_equal(sb_call_clock_carry(&machine.clock, (uint64_t)machine.ticks), 0);
}

/* A busy machine only widens the bounds, which are true readings on either side. */
static void this_processor_gives_the_time(void **state)
{
    (void)state;
    sb_call_clock_prepare();
    for (uint64_t start_ns = sb_now_ns(), before_ns = start_ns;
         before_ns < start_ns + 100 * SB_MS;) {
        uint64_t ns = sb_call_now_ns();
        uint64_t after_ns = sb_now_ns();
        assert_in_range(ns, before_ns - 20 * SB_US, after_ns + 20 * SB_US);
        before_ns = after_ns;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_lags_a_little_at_any_rate),
        cmocka_unit_test(an_interrupted_reading_is_not_carried_on),
        cmocka_unit_test(a_long_pause_costs_no_accuracy),
        cmocka_unit_test(a_slewed_clock_is_soon_followed),
        cmocka_unit_test(a_jump_of_the_counter_costs_no_accuracy),
        cmocka_unit_test(a_counter_that_stands_still_is_never_used),
        cmocka_unit_test(a_dropped_anchor_is_not_carried_on),
        cmocka_unit_test(this_processor_gives_the_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
