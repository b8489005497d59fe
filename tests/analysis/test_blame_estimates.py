"""How time is shared where polls were too coarse, late or missing to tell operations apart."""

import bisect
import random
from collections import Counter

import harness
import pytest
from harness import MS, US
from synthetic import Memory, Process, ReturnFlag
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


def see_pair(process, at, **shape):
    process.launch("lead", at, ends=at + 1 * MS, site=9)
    process.launch("short", at + 10 * US, ends=at + 11 * MS, site=10, **shape)
    process.launch("long", at + 20 * US, ends=at + 41 * MS, site=11, **shape)
    process.sync_stream(at + 30 * US, at + 41 * MS + 5 * US, site=49)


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
    see_pair(process, at)
    launch_unseen_pair(process, 100 * MS)
    result = harness.report(process.write(tmp_path))
    wait = stall_at(result, WAIT)
    assert [shares(wait)[name] for name in ("short", "long")] == roughly([10 * MS, 30 * MS])
    assert cause_of(wait, "long")["estimated"]
    assert not cause_of(stall_at(result, 49), "long")["estimated"]


@pytest.mark.parametrize(("blocks", "short_ms"), [(1100, 10), (4096, 20)])
def test_only_a_grid_of_about_the_same_size_tells_a_duration(tmp_path, blocks, short_ms):
    process = Process()
    see_pair(process, 1 * MS, grid=(blocks, 1, 1))
    launch_unseen_pair(process, 100 * MS)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(wait)["short"] == roughly(short_ms * MS)


def test_shapes_that_never_repeat_leave_room_to_learn_later_kernels(tmp_path):
    process = Process()
    for number in range(1, 34_000):
        at = number * 20 * US
        process.launch("ragged", at, ends=at + 15 * US, grid=(number, 1, 1), site=8)
    see_pair(process, 700 * MS)
    launch_unseen_pair(process, 800 * MS)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(wait)["short"] == roughly(10 * MS)


SHORT_KERNELS_NS = {"first": 10 * US, "second": 25 * US, "third": 50 * US, "fourth": 100 * US}


def poll_times(chance, until, burst_gap_ns):
    """As on a shared core: 0.1 ms apart, but for a burst of 0.4 ms in every 10."""
    polls = [0]
    while polls[-1] < until:
        gap_ns = burst_gap_ns if polls[-1] % (10 * MS) < 400 * US else 100 * US
        polls.append(polls[-1] + chance.randint(gap_ns, gap_ns * 6 // 5))
    return polls


def poll_queues_coarsely(process, queues, burst_gap_ns=100 * US, seed=1):
    """Stalls behind queues of 48 kernels in no fixed order. Returns each one's true total."""
    chance, truth, at = random.Random(seed), Counter(), 1 * MS
    polls = poll_times(chance, queues * 5 * MS, burst_gap_ns)
    for _ in range(queues):
        end, stalls_at = 0, at + 48 * 6 * US
        for name in chance.choices(list(SHORT_KERNELS_NS), k=48):
            start = max(end, at + 5 * US)
            end = start + SHORT_KERNELS_NS[name]
            truth[name] += max(0, end - max(start, stalls_at))
            poll = bisect.bisect_left(polls, end)
            seen = (polls[poll - 1] if polls[poll - 1] > at + 5 * US else 0, polls[poll])
            process.launch(name, at, seen=seen, site=10)
            at += 6 * US
        process.sync_stream(at, end + 5 * US, site=WAIT)
        at = end + 40 * US
    return truth


def test_polls_too_coarse_to_time_any_kernel_still_tell_their_totals(tmp_path):
    process = Process()
    truth = poll_queues_coarsely(process, queues=500)
    found = shares(stall_at(harness.report(process.write(tmp_path)), WAIT))
    # Sharing each gap evenly would give the first more than twice its time.
    assert {name: found[name] for name in truth} == pytest.approx(dict(truth), rel=0.1)


@pytest.mark.parametrize("seed", range(1, 5))
def test_bursts_too_slow_to_time_one_run_still_tell_a_kernel_s_mean(tmp_path, seed):
    process = Process()
    truth = poll_queues_coarsely(process, queues=120, burst_gap_ns=2500, seed=seed)
    found = shares(stall_at(harness.report(process.write(tmp_path)), WAIT))
    assert {name: found[name] for name in truth} == pytest.approx(dict(truth), rel=0.04)


@pytest.mark.parametrize("call", ["cuModuleGetFunction", "cuMemFree"])
def test_a_call_that_only_seemed_to_wait_teaches_no_durations(tmp_path, call):
    process = Process()
    for number in range(1, 11):
        at = number * 5 * MS
        process.launch("lead", at, ends=at + 1 * MS, site=9)
        process.launch("short", at + 10 * US, ends=at + 1050 * US, site=10)
        process.launch("long", at + 20 * US, ends=at + 1200 * US, site=11)
        process.in_context(call, at + 2 * MS, at + 2 * MS + 1 * US)
        # The poll that finds these two pending takes the core from a call that may wait for them.
        at += 3 * MS
        seen = (at + 25 * US, at + 300 * US)
        process.launch("lead", at, seen=seen, site=9)
        process.launch("long", at + 6 * US, seen=seen, site=11)
        process.in_context(call, at + 15 * US, at + 30 * US)
    launch_unseen_pair(process, 100 * MS)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(wait)["long"] == pytest.approx(30 * MS, rel=0.02)


def test_a_few_short_runs_do_not_speak_for_a_kernel_that_is_mostly_long(tmp_path):
    process = Process()
    for number in range(30):
        at = number * 50 * MS
        short_ends = at + 1 * MS + (20 * US if number % 3 == 0 else 10 * MS)
        process.launch("lead", at + 10 * US, ends=at + 1 * MS, site=9)
        process.launch("short", at + 20 * US, ends=short_ends, site=10)
        process.launch("long", at + 30 * US, ends=short_ends + 30 * MS, site=11)
    launch_unseen_pair(process, 2000 * MS)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(wait)["short"] == roughly(10 * MS)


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


def tiny_copy(process, at):
    """It gets no mark."""
    form = {"source": Memory.PAGEABLE, "destination": Memory.DEVICE, "synchronous": False}
    process.copy(at, site=12, **form).return_flags = ReturnFlag.BRIEF


def test_a_tiny_copy_takes_nothing_from_the_kernel_behind_it(tmp_path):
    process = Process()
    process.launch("first", 1 * MS, ends=10 * MS, site=10)
    tiny_copy(process, 2 * MS)
    process.launch("second", 3 * MS, ends=30 * MS, site=11)
    process.sync_stream(4 * MS, 30 * MS + 5 * US, site=WAIT)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert [shares(wait)[name] for name in ("first", "second")] == roughly([6 * MS, 20 * MS])
    assert not cause_of(wait, "second")["estimated"]


def test_a_tiny_copy_does_not_hide_a_free_s_wait(tmp_path):
    process = Process()
    process.launch("slow", 1 * MS, ends=30 * MS, site=10)
    tiny_copy(process, 2 * MS)
    process.free(4 * MS, 30 * MS + 10 * US, site=WAIT)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(wait)["slow"] == roughly(26 * MS)


def test_a_tiny_copy_that_alone_was_awaited_gets_the_blame(tmp_path):
    process = Process()
    tiny_copy(process, 2 * MS)
    process.sync_stream(3 * MS, 23 * MS, site=WAIT)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert harness.cause_ns([wait], "copy") == roughly(20 * MS)


def test_marks_that_pile_up_between_polls_are_no_full_queue(tmp_path):
    process = Process()
    seen = (0, 4 * MS)
    for number in range(250):
        process.launch("quick", 1 * MS + number * 8 * US, seen=seen, site=10)
    process.launch("quick", 3 * MS, 3 * MS + 900 * US, seen=seen, site=WAIT)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(wait) == {"driver": 900 * US}


@pytest.mark.parametrize(("kernel_us", "starved"), [(90, False), (20, True)])
def test_a_device_is_as_busy_as_the_account_says(tmp_path, kernel_us, starved):
    process = Process()
    for number in range(1000):
        at = MS + number * 103 * US
        poll = (at + (6 + kernel_us) * US) // MS * MS
        seen = (poll if poll > at + 3 * US else 0, poll + MS)
        process.launch("step", at, at + 3 * US, seen=seen, site=10)
    result = harness.report(process.write(tmp_path))
    (device,) = result["processes"][0]["devices"]
    assert device["busy_ns"] == pytest.approx(1000 * kernel_us * US, rel=0.05)
    assert device["busy_ns"] == result["processes"][0]["account"]["gpu_busy_ns"]
    assert result["gpu_starved"] is starved


def test_one_slow_wait_for_nothing_is_not_what_every_wait_costs(tmp_path):
    process = Process()
    process.sync_context(0, 100 * US, site=9)
    for at in range(MS, 101 * MS, MS):
        process.launch("k", at, seen=(0, at + 210 * US), site=10)
        process.sync_context(at + 6 * US, at + 211 * US, site=WAIT)
    result = harness.report(process.write(tmp_path))
    assert shares(stall_at(result, WAIT))["k"] == 100 * 200 * US
    assert result["kernels"][0]["total_ns"] == pytest.approx(100 * 200 * US, rel=0.03)


@pytest.mark.parametrize("history", ["timed", "shared a mark"])
def test_a_pause_goes_to_the_kernel_that_was_seen_to_run_long(tmp_path, history):
    process, at = Process(), 100 * MS
    if history == "timed":
        process.launch("slow", MS, ends=MS + 50 * US, site=10)
        process.launch("quick", 2 * MS, ends=2 * MS + 50 * US, site=11)
    else:
        process.unmarked_launch("quick", MS, site=11)
        process.launch("other", MS + 10 * US, seen=(0, 2 * MS), site=12)
    seen = (at + 60 * MS, at + 90 * MS)
    process.launch("slow", at, seen=seen, site=10)
    process.launch("quick", at + 6 * US, seen=seen, site=11)
    process.sync_stream(at + 12 * US, at + 90 * MS + 5 * US, site=WAIT)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(wait)["slow"] == pytest.approx(90 * MS, abs=100 * US)
    assert cause_of(wait, "slow")["estimated"]
