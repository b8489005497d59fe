"""The avoidable-sync finding, and the replay that predicts its saving."""

import sys

import harness
import pytest
from harness import MS, US
from synthetic import BEFORE_CALL_NS, IN_CALL_NS, MARK_NS, QUICK_NS, Memory, Process, StreamKind

SYNC = 20
STEPS = 10
START = 1 * MS
# For each call after a wait, the idle GPU waits this long for the shim, which is no saving.
OURS_NS = BEFORE_CALL_NS + IN_CALL_NS


def syncs(result):
    found = (finding for finding in result["findings"] if finding["rule"] == "avoidable-sync")
    return {finding["site"]["line"]: finding for finding in found}


def analyse(process, folder, *flags):
    return syncs(harness.report(*flags, process.write(folder)))


def close_to(ns):
    """An exact poll leaves each end uncertain by a nanosecond."""
    return pytest.approx(ns, abs=4 * STEPS, rel=0)


def assert_saves(finding, ns):
    assert not finding["innocent"]
    for key in ("saving_ns", "saving_low_ns", "saving_high_ns"):
        assert finding[key] == close_to(ns), finding


def wait_by_stream(process, at, ends):
    return process.sync_stream(at, ends + QUICK_NS, site=SYNC).until


def loop(wait=wait_by_stream, kernel=10 * MS, think=4 * MS, steps=STEPS, process=None, at=START):
    """Each step launches a kernel, waits for it and thinks. Also returns when the last ends."""
    process = process or Process()
    for _ in range(steps):
        ends = at + QUICK_NS + kernel
        process.launch("work", at, ends=ends, site=10)
        at = wait(process, at + QUICK_NS, ends) + think
    return process, at


def wait_by_context(process, at, ends):
    return process.sync_context(at, ends + QUICK_NS, site=SYNC).until


def wait_by_event(process, at, ends):
    process.record_event(7, at, site=11)
    return process.sync_event(7, at + QUICK_NS, ends + QUICK_NS, site=SYNC).until


def wait_by_polling(process, at, ends):
    return process.poll(at, ends + QUICK_NS, site=SYNC).until


@pytest.mark.parametrize("wait", [wait_by_stream, wait_by_context, wait_by_event, wait_by_polling])
def test_without_the_wait_the_gpu_never_idles(tmp_path, wait):
    process, _ = loop(wait)
    finding = analyse(process, tmp_path)[SYNC]
    assert_saves(finding, (STEPS - 1) * (4 * MS + 2 * QUICK_NS - OURS_NS))
    assert finding["figures"]["waits"] == STEPS
    assert "a.py:20" in finding["evidence"]
    assert "defer" in finding["fix"]


def test_a_slow_host_saves_only_its_waits(tmp_path):
    process, _ = loop(kernel=3 * MS, think=10 * MS)
    assert_saves(analyse(process, tmp_path)[SYNC], (STEPS - 1) * 3 * MS)


def test_a_sync_is_no_fix_where_the_host_is_far_slower_with_or_without_it(tmp_path):
    assert not analyse(loop(kernel=17 * MS, think=92 * MS)[0], tmp_path)


def test_one_long_pause_does_not_make_the_host_the_bottleneck(tmp_path):
    process, at = loop()
    assert SYNC in analyse(loop(process=process, at=at + 5000 * MS)[0], tmp_path)


def test_a_copy_and_a_synchronize_at_one_site_go_together(tmp_path):
    def item(process, at, ends):
        options = {"destination": Memory.PINNED, "synchronous": False, "site": SYNC}
        process.copy(at, ends=ends + 2 * US, **options)
        return wait_by_stream(process, at + QUICK_NS, ends + 2 * US)

    finding = analyse(loop(item)[0], tmp_path)[SYNC]
    assert_saves(finding, (STEPS - 1) * (4 * MS + 2 * QUICK_NS - OURS_NS))
    assert finding["fix"].startswith("If the host can do without the value")


def test_a_blocking_copy_keeps_its_transfer(tmp_path):
    def fetch(process, at, ends):
        return process.copy(at, ends + 1 * MS, size=10_000_000, site=SYNC).until

    assert_saves(
        analyse(loop(fetch)[0], tmp_path)[SYNC], (STEPS - 1) * (4 * MS + QUICK_NS - OURS_NS)
    )


def test_cupti_does_not_make_a_copys_staging_look_idle(tmp_path):
    def fetch(process, at, ends):
        copy = process.copy(at, ends + 1 * MS, size=10_000_000, site=SYNC)
        process.activity(copy, ends, ends + 300 * US)
        return copy.until

    process = Process()
    process.use_cupti()
    assert analyse(loop(fetch, think=0, process=process)[0], tmp_path)[SYNC]["innocent"]


def then_copy(process, at):
    return process.copy(at, site=21)


def then_upload(process, at):
    sides = {"source": Memory.PAGEABLE, "destination": Memory.DEVICE}
    return process.copy(at, ends=at + QUICK_NS, site=21, **sides)


def then_free(process, at):
    return process.free(at, site=21)


def then_synchronize(process, at):
    return process.sync_context(at, site=21)


@pytest.mark.parametrize("then", [then_copy, then_upload, then_free, then_synchronize])
def test_a_wait_that_would_only_move_is_innocent(tmp_path, then):
    """The second call never waited on record."""
    process, _ = loop(lambda process, *times: then(process, wait_by_stream(process, *times)).until)
    found = analyse(process, tmp_path)
    assert list(found) == [SYNC]
    assert found[SYNC]["innocent"]
    assert found[SYNC]["saving_high_ns"] <= STEPS * 2 * QUICK_NS
    assert "a.py:21" in found[SYNC]["fix"]
    assert "every sync at once" in found[SYNC]["fix"]


def test_a_wait_with_no_host_work_after_it_is_innocent(tmp_path):
    finding = analyse(loop(think=0)[0], tmp_path)[SYNC]
    assert finding["innocent"]
    assert finding["saving_ns"] == close_to((STEPS - 1) * 2 * QUICK_NS)


def test_the_last_wait_is_innocent_if_the_program_ends_with_it(tmp_path):
    process, at = loop(steps=1, think=0)
    process.free(at)
    finding = analyse(process, tmp_path)[SYNC]
    assert (finding["innocent"], finding["saving_high_ns"]) == (True, 0)


def test_the_last_wait_is_not_judged_if_the_host_goes_on(tmp_path):
    """It may need the results, or not."""
    process, at = loop(steps=1, think=100 * MS)
    process.free(at)
    assert not analyse(process, tmp_path)


def test_host_work_before_a_later_synchronize_could_overlap(tmp_path):
    process, at = loop(steps=1, think=100 * MS)
    process.sync_context(at, site=21)
    assert_saves(analyse(process, tmp_path)[SYNC], 10 * MS)


def test_a_lookup_does_not_take_over_the_wait(tmp_path):
    def then_look_up(process, at, ends):
        at = wait_by_stream(process, at, ends)
        return process.in_context("cuModuleGetFunction", at, site=21).until

    finding = analyse(loop(then_look_up)[0], tmp_path)[SYNC]
    assert_saves(finding, (STEPS - 1) * (4 * MS + 3 * QUICK_NS - OURS_NS))


def test_a_free_that_leaves_the_gpu_idle_is_avoidable(tmp_path):
    def wait_by_freeing(process, at, ends):
        return process.free(at, ends + QUICK_NS, site=SYNC).until

    finding = analyse(loop(wait_by_freeing)[0], tmp_path / "idle")[SYNC]
    assert_saves(finding, (STEPS - 1) * (4 * MS + 2 * QUICK_NS - OURS_NS))
    assert "reuse" in finding["fix"]
    assert not analyse(loop(wait_by_freeing, think=0)[0], tmp_path / "busy")


def test_a_wait_that_may_hold_up_another_thread_is_not_acquitted(tmp_path):
    process = Process()
    helper = process.thread()
    for at in range(START, START + STEPS * 14 * MS, 14 * MS):
        process.launch("work", at, ends=at + 10 * MS, site=10)
        process.record_event(7, at + QUICK_NS)
        process.sync_event(7, at + 20 * US, at + 10 * MS + QUICK_NS, thread=helper, site=SYNC)
    assert not analyse(process, tmp_path)


def test_a_wait_is_innocent_while_another_stream_sets_the_end(tmp_path):
    process, at = loop()
    process.launch("long", 0, ends=at + 5 * MS, stream=process.stream())
    assert analyse(process, tmp_path)[SYNC]["innocent"]


def test_short_waits_are_no_finding(tmp_path):
    assert not analyse(loop(kernel=50 * US)[0], tmp_path)


def test_waits_for_a_lines_own_small_copies_are_no_finding(tmp_path):
    process = Process()
    sides = {"source": Memory.PAGEABLE, "destination": Memory.DEVICE, "synchronous": False}
    for at in range(START, START + 20 * MS, 40 * US):
        process.copy(at, ends=at + 25 * US, site=SYNC, **sides)
        wait_by_stream(process, at + QUICK_NS, at + 25 * US)
    assert not analyse(process, tmp_path)


@pytest.mark.parametrize("link", ["none", "event", "legacy"])
def test_work_stays_behind_what_it_depends_on(tmp_path, link):
    """On record the sync made the link idle. Without the sync it is what holds the second back."""
    process = Process()
    first = process.stream(StreamKind.BLOCKING)
    second = process.legacy if link == "legacy" else process.stream()
    process.launch("first", START, ends=21 * MS, stream=first)
    process.record_event(7, START + 100 * US, stream=first)
    process.sync_stream(2 * MS, 21 * MS + QUICK_NS, stream=first, site=SYNC)
    if link == "event":
        process.wait_event(7, 22 * MS, stream=second)
    process.launch("second", 24 * MS - QUICK_NS, ends=60 * MS, stream=second)
    savings_ns = {
        "none": 19 * MS + 2 * OURS_NS + MARK_NS,  # without us, the call begins that much sooner
        "event": 3 * MS - 2 * OURS_NS,
        "legacy": 3 * MS - OURS_NS,
    }
    assert_saves(analyse(process, tmp_path)[SYNC], savings_ns[link])


def test_the_host_gets_only_a_queue_ahead(tmp_path):
    """It is about 1,000 kernels ahead when it starts a long job of its own."""
    process, at = loop(kernel=100 * US, think=0, steps=3000)
    process.launch("last", at + 1000 * MS, ends=at + 1001 * MS)
    gaps_ns = 3000 * 2 * QUICK_NS
    assert 950 <= (analyse(process, tmp_path)[SYNC]["saving_ns"] - gaps_ns) / (100 * US) <= 1030


def test_a_thread_that_takes_over_a_stream_moves_with_the_other(tmp_path):
    process, at = Process(), START
    backward = process.thread("autograd")
    for _ in range(STEPS):
        process.launch("forward", at, ends=at + 5 * MS)
        process.launch("backward", at + 1 * MS, ends=at + 10 * MS + QUICK_NS, thread=backward)
        at = wait_by_stream(process, at + 2 * MS, at + 10 * MS + QUICK_NS) + 4 * MS
    assert_saves(analyse(process, tmp_path)[SYNC], (STEPS - 1) * (4 * MS + 2 * QUICK_NS - OURS_NS))


def test_an_independent_thread_keeps_its_own_time(tmp_path):
    process, at = loop()
    other, stream = process.thread(), process.stream()
    for launch_at in range(0, at - 20 * MS, MS):
        process.launch("aside", launch_at, ends=launch_at + 10 * US, stream=stream, thread=other)
    last_kernel_ns, last_aside_ns = at - 4 * MS - QUICK_NS, launch_at + 10 * US
    # Without the shim, that thread would have been done a third of a millisecond sooner.
    found_ns = analyse(process, tmp_path)[SYNC]["saving_ns"]
    assert 0 < found_ns - (last_kernel_ns - last_aside_ns) < 400 * US


@pytest.mark.parametrize(("outlasted_ns", "is_sure"), [(MS, True), (500 * MS, False)])
def test_a_workers_saving_is_in_doubt_if_the_run_goes_on_without_it(
    tmp_path, outlasted_ns, is_sure
):
    process, at = loop()
    worker = process.thread()
    for call in process.calls:
        call.thread = worker
    finding = syncs(harness.report(process.write(tmp_path, end=at + outlasted_ns)))[SYNC]
    assert finding["saving_high_ns"] == close_to((STEPS - 1) * (4 * MS + 2 * QUICK_NS - OURS_NS))
    assert finding["saving_low_ns"] == (close_to(finding["saving_ns"]) if is_sure else 0)
    assert ("only if it waits for this thread" in finding["fix"]) != is_sure


def unseen_durations(process, cupti, steps=STEPS):
    """Each step has a 10 ms kernel that is waited for, and one that ends 1 to 3 ms after launch."""
    at = START
    for _ in range(steps):
        unseen = process.launch("unseen", at - QUICK_NS, seen=(at + 1 * MS, at + 3 * MS))
        work = process.launch("work", at + 4 * MS - QUICK_NS, ends=at + 14 * MS)
        if cupti:
            process.activity(unseen, at, at + 1500 * US)
            process.activity(work, at + 4 * MS, at + 14 * MS)
        at = wait_by_stream(process, at + 4 * MS, at + 14 * MS) + QUICK_NS
    return process


def saving_if_unseen_takes(ns):
    """The first step's gap comes before any wait."""
    return (STEPS - 1) * (4 * MS - ns + 2 * QUICK_NS - OURS_NS - MARK_NS)


def test_unseen_durations_give_a_range(tmp_path):
    finding = analyse(unseen_durations(Process(), cupti=False), tmp_path)[SYNC]
    assert finding["saving_low_ns"] == close_to(saving_if_unseen_takes(3 * MS))
    assert finding["saving_ns"] == close_to(saving_if_unseen_takes(2 * MS))
    assert finding["saving_high_ns"] == close_to(saving_if_unseen_takes(1 * MS))


def test_over_many_launches_the_range_is_narrow_enough_to_decide(tmp_path):
    finding = analyse(unseen_durations(Process(), cupti=False, steps=600), tmp_path)[SYNC]
    assert finding["saving_ns"] == pytest.approx(600 * 2 * MS, rel=0.01)
    assert 0 < finding["saving_high_ns"] - finding["saving_low_ns"] <= finding["saving_ns"] / 2


def test_cupti_closes_the_range(tmp_path):
    process = Process()
    process.use_cupti()
    finding = analyse(unseen_durations(process, cupti=True), tmp_path)[SYNC]
    assert_saves(finding, saving_if_unseen_takes(1500 * US))


def test_many_small_sites_do_not_crowd_out_a_later_large_one(tmp_path):
    process, at = Process(), START
    for line in range(100, 140):
        process.launch("setup", at, ends=at + 100 * US)
        at = process.sync_stream(at + QUICK_NS, at + 100 * US + QUICK_NS, site=line).until
    found = analyse(loop(process=process, at=at)[0], tmp_path)
    assert list(found) == [SYNC]
    assert_saves(found[SYNC], (STEPS - 1) * (4 * MS + 2 * QUICK_NS - OURS_NS))


def test_only_selected_calls_are_left_out(tmp_path):
    finding = analyse(loop()[0], tmp_path, "--to", "40ms")[SYNC]
    assert_saves(finding, 3 * (4 * MS + 2 * QUICK_NS - OURS_NS))


def test_a_kernel_that_outlasts_the_window_keeps_its_length(tmp_path):
    process = Process()
    aside = process.stream()
    process.launch("long", START, ends=2000 * MS, stream=aside)
    for at in range(2 * MS, 402 * MS, 10 * US):
        process.launch("brief", at, ends=at + 8 * US)
    process.sync_stream(500 * MS, 2000 * MS + QUICK_NS, stream=aside, site=SYNC)
    process.launch("next", 2100 * MS, ends=2101 * MS, stream=aside)
    assert analyse(process, tmp_path)[SYNC]["saving_ns"] == close_to(100 * MS + QUICK_NS - OURS_NS)


PROGRAM = """
import sys, time
from simulator_client import Driver
driver = Driver()
stream = driver.stream()
start = time.monotonic_ns()
for _ in range(6):
    time.sleep(0.08)
    driver.launch(stream, 120_000_000)
    if sys.argv[1] == "sync":
        driver.cuStreamSynchronize(stream)
driver.cuCtxSynchronize()
print(time.monotonic_ns() - start)
"""


def test_the_prediction_comes_true_on_the_simulator(tmp_path):
    env = {"PYTHONPATH": harness.SUPPORT}
    slow, fixed = (
        harness.record(tmp_path / form, sys.executable, "-c", PROGRAM, form, env=env)
        for form in ("sync", "none")
    )
    (finding,) = syncs(slow.json).values()
    assert not finding["innocent"]
    assert finding["saving_ns"] == pytest.approx(int(slow.stdout) - int(fixed.stdout), rel=0.4)
    assert all(finding["innocent"] for finding in syncs(fixed.json).values())
