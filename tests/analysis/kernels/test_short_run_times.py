"""Kernels of microseconds on an idle GPU get their length from the few polls that see one."""

import random

import harness
import pytest
from synthetic import Process

US, MS = 1_000, 1_000_000

# From a launch's return to its kernel's start, and from a kernel's end to a synchronize's return.
START_NS, WAKE_NS = 3 * US, 3 * US


def mean_ns(folder):
    (row,) = harness.report(folder)["kernel_summary"]["by_kernel"]
    return row["total_ns"] / row["count"]


def test_a_synchronize_that_takes_its_usual_time_may_have_waited_in_it(tmp_path):
    chance, process, kernel_ns = random.Random(1), Process(), 6 * US
    for at in range(0, 1000 * MS, MS):
        returned = at + 4 * US
        end = returned + START_NS + kernel_ns
        is_polled = at % (5 * MS) == 0
        pending = chance.randrange(returned, end) if is_polled else 0
        process.launch("k", at, returned, seen=(pending, at + 500 * US))
        if not is_polled:
            process.sync_stream(end - 2 * US, end + WAKE_NS)
    assert mean_ns(process.write(tmp_path)) == pytest.approx(kernel_ns, abs=US)


@pytest.mark.parametrize("polls_per_timing", [1, 4])
def test_polls_that_find_no_mark_say_nothing_of_a_kernels_length(tmp_path, polls_per_timing):
    chance, process, kernel_ns, period_ns = random.Random(2), Process(), 22 * US, 25 * US
    for number in range(1, 801):
        began, poll = number * MS, (number + 1) * MS - 40 * US + chance.randrange(period_ns)
        for at in range(began, began + MS, period_ns):
            returned = at + 2 * US
            end = returned + START_NS + kernel_ns
            is_timed = number % polls_per_timing == 0 and at > poll - 60 * US
            if not is_timed and at != began + 20 * period_ns:
                process.unmarked_launch("k", at, returned)
            elif end < poll:
                process.launch("k", at, returned, seen=(0, poll + US))
            else:
                process.launch("k", at, returned, seen=(poll * (returned < poll), poll + 400 * US))
    assert mean_ns(process.write(tmp_path)) == pytest.approx(kernel_ns, rel=0.1)
