"""What the report says of a process that did not end well, on made-up recordings."""

import harness
import pytest
from cli_support import stallblame
from harness import MS, US
from synthetic import QUICK_NS, CallFlag, Note, Process
from synthetic.layout import ProcessFlag

ILLEGAL_ADDRESS = 700
END = 9000 * MS


def killed(process, folder, at=END):
    process.heartbeat(at)
    return harness.report(process.write(folder, end=None))


def headline(folder):
    return stallblame("report", folder).stdout.splitlines()[0]


def named(items):
    return [(item["name"], item["site"]["line"]) for item in items]


def test_a_stuck_kernel_is_named_with_no_thread_in_cuda(tmp_path):
    process = Process()
    process.launch("before", at=1 * MS, ends=1000 * MS, site=9)
    process.launch("stuck", at=2 * MS, site=10)
    for index in range(3):
        process.launch("later", at=(3 + index) * MS, site=11)
    result = killed(process, tmp_path)
    (running,) = result["running"]
    assert (result["waiting"], named([running])) == ([], [("stuck", 10)])
    assert (running["for_ns"], running["queued"]) == (8000 * MS, 3)
    assert headline(tmp_path) == (
        "The GPU was still in kernel stuck, launched at a.py:10, after 8.00 s, "
        "with 3 operations queued behind it."
    )


@pytest.mark.parametrize(
    ("flags", "is_listed"),
    [
        ("--to 1s", False),
        ("--to 3s", True),
        ("--from 5s", True),
        ("--last 1s", True),
        ("--range load", False),
        ("--range step", True),
    ],
)
def test_filters_apply_to_a_call_that_never_returned(tmp_path, flags, is_listed):
    process = Process()
    process.launch("stuck", at=1 * MS, site=10, range="load")
    process.sync_stream(at=2000 * MS, until=None, site=11, range="step")
    killed(process, tmp_path)
    result = harness.report(tmp_path, *flags.split())
    assert len(result["waiting"]) == is_listed
    assert named(result["running"]) == [("stuck", 10)]


def test_work_behind_an_event_is_queued_and_other_streams_run(tmp_path):
    process = Process()
    first, second, third = process.stream(), process.stream(), process.stream()
    process.launch("stuck", at=1 * MS, stream=first, site=10)
    process.record_event(5, at=2 * MS, stream=first)
    process.wait_event(5, at=3 * MS, stream=second)
    process.launch("held", at=4 * MS, stream=second, site=11)
    process.launch("aside", at=5 * MS, stream=third, site=12)
    process.sync_stream(at=6 * MS, until=None, stream=second, site=13)
    result = killed(process, tmp_path)
    assert [(r["name"], r["queued"], r["stream"]) for r in result["running"]] == [
        ("stuck", 1, first.driver_id),
        ("aside", 0, third.driver_id),
    ]
    assert result["waiting"][0]["on"]["name"] == "stuck"
    text = stallblame("report", tmp_path).stdout
    assert text.count("kernel stuck") == text.count("kernel aside") == 1
    assert "That had run for 9.00 s, with 1 operation queued behind it." in text


def test_a_kernel_runs_from_the_end_of_the_event_that_it_waited_for(tmp_path):
    process = Process()
    first, second = process.stream(), process.stream()
    process.launch("producer", at=1 * MS, ends=4000 * MS, stream=first)
    process.record_event(5, at=2 * MS, stream=first)
    process.wait_event(5, at=3 * MS, stream=second)
    process.launch("stuck", at=4 * MS, stream=second)
    assert [r["for_ns"] for r in killed(process, tmp_path)["running"]] == [5000 * MS]


def test_work_left_at_an_exit_is_only_a_hint(tmp_path):
    process = Process()
    process.launch("forgotten", at=1 * MS, site=10)
    result = harness.report(process.write(tmp_path, end=END))
    assert named(result["running"]) == [("forgotten", 10)]
    assert [n["level"] for n in result["notes"] if "a.py:10" in n["text"]] == ["hint"]
    assert "forgotten" not in headline(tmp_path)


@pytest.mark.parametrize("lack", ["mark", "watcher"])
def test_work_that_nobody_watched_is_not_called_stuck(tmp_path, lack):
    process = Process()
    launch = process.launch("unseen", at=1 * MS)
    if lack == "mark":
        launch.return_flags = 0
    else:
        process.note(Note.NO_WATCHER, at=2 * MS, text="no threads")
    assert killed(process, tmp_path)["running"] == []


@pytest.mark.parametrize("ends", [None, 100 * MS], ids=["unanswered", "left"])
def test_a_polling_loop_waits_only_while_its_work_is_unfinished(tmp_path, ends):
    process = Process()
    process.launch("slow", at=1 * MS, ends=ends, site=10)
    process.poll(at=2 * MS, until=None, site=11)
    waits = [(w["polling"], w["on"]["name"]) for w in killed(process, tmp_path)["waiting"]]
    assert waits == ([] if ends else [(True, "slow")])
    assert ("began to poll" in headline(tmp_path)) == (not ends)


def test_polling_for_another_process_may_be_a_wait(tmp_path):
    process = Process()
    process.poll(at=2 * MS, until=None, event=5, flags=CallFlag.SHARED_EVENT)
    assert [(w["polling"], w["on"]) for w in killed(process, tmp_path)["waiting"]] == [(True, None)]


def before_a_fault(**identity):
    process = Process(**identity)
    process.launch("done", at=1 * MS, ends=2 * MS, site=9)
    process.launch("elsewhere", at=2 * MS, stream=process.context(device=1).legacy, site=8)
    return process, [
        process.launch("bad", at=3 * MS, site=10),
        process.launch("next", at=4 * MS, site=11),
        process.launch("next", at=5 * MS, site=11),
    ]


@pytest.mark.parametrize("seen_by", ["watcher", "program", "both"])
def test_a_fault_names_what_was_in_flight_on_its_device(tmp_path, seen_by):
    process, doomed = before_a_fault()
    if seen_by != "program":
        process.note(Note.DEVICE_FAULT, at=5 * MS + QUICK_NS - 1, count=ILLEGAL_ADDRESS)
        for launch in doomed:
            launch.seen = (5 * MS, 0)
    if seen_by != "watcher":
        process.launch("refused", at=6 * MS, result=ILLEGAL_ADDRESS, site=12)
        process.copy(at=7 * MS, result=ILLEGAL_ADDRESS, site=13)
    result = killed(process, tmp_path, at=8 * MS)
    (fault,) = result["faults"]
    assert (fault["error"], fault["operations"]) == ("CUDA_ERROR_ILLEGAL_ADDRESS", 3)
    assert named(fault["in_flight"]) == [("bad", 10), ("next", 11)]
    assert [(op["count"], op["first_in_line"]) for op in fault["in_flight"]] == [
        (1, True),
        (2, False),
    ]
    assert (fault["site"] and fault["site"]["line"]) == (None if seen_by == "watcher" else 12)
    assert named(result["running"]) == [("elsewhere", 8)]
    assert headline(tmp_path) == (
        "The GPU faulted with CUDA_ERROR_ILLEGAL_ADDRESS while 3 operations were in flight, "
        "the first being kernel bad, launched at a.py:10."
    )


def test_a_blocking_launch_that_fails_is_the_culprit(tmp_path):
    process = Process(flags=ProcessFlag.LAUNCH_BLOCKING)
    process.launch("good", at=1 * MS, until=2 * MS, site=9)
    process.launch("bad", at=3 * MS, until=3 * MS + 90 * US, result=ILLEGAL_ADDRESS, site=10)
    assert headline(process.write(tmp_path)) == (
        "The GPU faulted with CUDA_ERROR_ILLEGAL_ADDRESS in kernel bad, launched at a.py:10."
    )


def test_an_ordinary_error_is_no_fault(tmp_path):
    process, _ = before_a_fault()
    process.call("cuMemAlloc", at=6 * MS, result=2)
    assert killed(process, tmp_path)["faults"] == []


def test_a_long_queue_does_not_hide_another_streams_kernel(tmp_path):
    process = Process()
    for index in range(200):
        process.launch(f"k{index}", at=(1 + index) * MS)
    process.launch("bad", at=300 * MS, stream=process.stream())
    process.sync_context(at=301 * MS, result=ILLEGAL_ADDRESS)
    (fault,) = harness.report(process.write(tmp_path))["faults"]
    assert [op["name"] for op in fault["in_flight"][:3]] == ["k0", "bad", "k1"]
    assert (fault["operations"], len(fault["in_flight"])) == (201, 64)
    assert len(stallblame("report", tmp_path).stdout.splitlines()) <= 24
