"""How time is shared where polls were too coarse, late or missing to tell operations apart."""

import harness
import pytest
from harness import MS, US
from synthetic import Process
from synthetic.reading import cause_of, shares, stall_at

WAIT = 50
# The ends of a batch lie within a call's usual cost of the times that bound them.
SLACK_NS = 50 * US


def roughly(expected):
    return pytest.approx(expected, abs=SLACK_NS)


def launch_unseen_pair(process, at):
    """Two kernels that take 40 ms in all, with no poll between their ends."""
    seen = (at + 20 * US, at + 40 * MS)
    process.launch("short", at, seen=seen, site=10)
    process.launch("long", at + 6 * US, seen=seen, site=11)
    process.sync_stream(at + 12 * US, at + 40 * MS + 5 * US, site=WAIT)


def test_a_batch_with_no_history_is_shared_evenly(tmp_path):
    process = Process()
    launch_unseen_pair(process, 100 * MS)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert [shares(wait)[name] for name in ("short", "long")] == roughly([20 * MS, 20 * MS])
    for name in ("short", "long"):
        assert cause_of(wait, name)["estimated"]
        assert 0 < cause_of(wait, name)["estimated_ns"] <= cause_of(wait, name)["ns"]


@pytest.mark.parametrize("at", [1 * MS, 200 * MS], ids=["earlier", "later"])
def test_a_batch_is_shared_by_durations_seen_elsewhere(tmp_path, at):
    process = Process()
    process.launch("lead", at, ends=at + 1 * MS, site=9)
    process.launch("short", at + 10 * US, ends=at + 11 * MS, site=10)
    process.launch("long", at + 20 * US, ends=at + 41 * MS, site=11)
    process.sync_stream(at + 30 * US, at + 41 * MS + 5 * US, site=49)
    launch_unseen_pair(process, 100 * MS)
    result = harness.report(process.write(tmp_path))
    wait = stall_at(result, WAIT)
    assert [shares(wait)[name] for name in ("short", "long")] == roughly([10 * MS, 30 * MS])
    assert cause_of(wait, "long")["estimated"]
    assert not cause_of(stall_at(result, 49), "long")["estimated"]


@pytest.mark.parametrize("seen", [None, (0, 900 * MS), (3 * MS, 900 * MS)])
def test_a_wait_bounds_a_kernel_that_the_watcher_saw_late_or_never(tmp_path, seen):
    process = Process()
    process.launch("slow", 1 * MS, seen=seen)
    process.sync_stream(2 * MS, 50 * MS, site=WAIT)
    process.sync_stream(60 * MS, site=51)
    result = harness.report(process.write(tmp_path))
    assert shares(stall_at(result, WAIT))["slow"] == roughly(48 * MS)
    assert "slow" not in shares(stall_at(result, 51))


def test_a_wait_bounds_what_it_awaited_through_an_event(tmp_path):
    process = Process()
    producer, consumer = process.stream(), process.stream()
    process.launch("slow", 1 * MS, stream=producer)
    process.record_event(1, 2 * MS, stream=producer)
    process.wait_event(1, 3 * MS, stream=consumer)
    process.sync_stream(10 * MS, 50 * MS, stream=consumer, site=WAIT)
    process.sync_stream(60 * MS, stream=producer, site=51)
    result = harness.report(process.write(tmp_path))
    assert shares(stall_at(result, WAIT))["slow"] == roughly(40 * MS)
    assert "slow" not in shares(stall_at(result, 51))


def test_a_kernel_seen_done_before_the_call_gets_none_of_a_later_batch(tmp_path):
    process = Process()
    process.launch("over", 1 * MS, seen=(0, 9 * MS))
    process.launch("slow", 2 * MS, seen=(9 * MS, 50 * MS))
    process.sync_stream(10 * MS, 50 * MS + 5 * US, site=WAIT)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert "over" not in shares(wait)
    assert shares(wait)["slow"] == roughly(40 * MS)


def test_a_free_did_not_wait_for_a_kernel_seen_pending_after_it(tmp_path):
    process = Process()
    process.launch("slow", 1 * MS, seen=(13 * MS, 20 * MS))
    process.free(10 * MS, 12 * MS, site=WAIT)
    assert "slow" not in shares(stall_at(harness.report(process.write(tmp_path)), WAIT))


def test_a_free_waited_for_a_kernel_whose_end_the_watcher_saw_just_after_it(tmp_path):
    process = Process()
    process.launch("slow", 1 * MS, seen=(50 * MS - 20 * US, 50 * MS + 300 * US))
    process.free(10 * MS, 50 * MS, site=WAIT)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(wait)["slow"] == roughly(40 * MS)


def test_marks_given_up_with_their_context_do_not_hold_up_the_rest(tmp_path):
    process = Process()
    doomed = process.context()
    process.launch("lost", 1 * MS, stream=doomed.legacy, seen=(0, 0))
    process.launch("slow", 2 * MS, ends=50 * MS)
    process.sync_stream(10 * MS, 50 * MS + 5 * US, site=WAIT)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(wait) == roughly({"slow": 40 * MS, "driver": 5 * US})
