/* Which polls have marks before them, and so can time short launches. */
#include "core/log.h"
#include "watcher/short_launches.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static uint64_t poll_ns = SB_SECOND;

void sb_log_note(enum sb_note_kind kind, uint64_t count, const char *text)
{
    fail_msg("note %d, of %lu: %s", kind, (unsigned long)count, text);
}

static void launch(uint32_t stack, uint32_t name)
{
    sb_judge_launch(&(struct sb_call_record){.stack = stack, .detail.launch.name_string = name},
                    true);
}

static unsigned timing_polls_among(unsigned polls, bool marks_were_shared)
{
    unsigned count = 0;
    while (polls--) {
        sb_expect_poll_at(poll_ns += SB_MS, marks_were_shared);
        assert_true(sb_poll_is_far_off(poll_ns - SB_MARKED_BEFORE_POLL_NS - 1));
        count += !sb_poll_is_far_off(poll_ns - SB_MARKED_BEFORE_POLL_NS);
    }
    return count;
}

static int settle_into_new_work(void **state)
{
    static uint32_t id;
    *state = &id;
    id += 2;
    launch(id, id);
    return timing_polls_among(256, true) != 256;
}

static void old_work_is_timed_by_one_poll_in_four(void **state)
{
    uint32_t id = *(uint32_t *)*state;
    launch(id, id - 1);
    launch(id - 1, id);
    assert_int_equal(timing_polls_among(1000, true), 250);
}

static void a_new_stack_or_kernel_is_timed_by_every_poll(void **state)
{
    uint32_t id = *(uint32_t *)*state;
    launch(id + 1, id);
    assert_int_equal(timing_polls_among(256 + 100, true), 256 + 25);
    launch(id, id + 1);
    assert_int_equal(timing_polls_among(256 + 100, true), 256 + 25);
}

static void a_poll_that_follows_no_shared_mark_times_launches(void **state)
{
    (void)state;
    assert_int_equal(timing_polls_among(100, false), 100);
}

static void marks_come_back_if_the_watcher_is_held_up_or_polls_closely(void **state)
{
    (void)state;
    for (int poll = 0; poll < 4; poll++) {
        sb_expect_poll_at(poll_ns += SB_MS, true);
        assert_false(sb_poll_is_far_off(poll_ns + SB_MS));
        sb_expect_poll_at(0, true);
        assert_false(sb_poll_is_far_off(poll_ns - SB_MS));
    }
}

#define SETTLED(test) cmocka_unit_test_setup(test, settle_into_new_work)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTLED(old_work_is_timed_by_one_poll_in_four),
        SETTLED(a_new_stack_or_kernel_is_timed_by_every_poll),
        SETTLED(a_poll_that_follows_no_shared_mark_times_launches),
        SETTLED(marks_come_back_if_the_watcher_is_held_up_or_polls_closely),
    };
    sb_short_launches_start();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
