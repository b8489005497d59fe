"""The small timelines of a stall's worst calls."""

import harness
import pytest
from harness import MS, US
from synthetic import Process


def timeline_of(process, folder):
    return harness.report(process.write(folder))["stalls"][0]["worst"][0]["timeline"]


def fields(timeline, *names):
    """The watcher's stamps put an end within a nanosecond."""
    return [pytest.approx(tuple(each[name] for name in names), abs=1) for each in timeline]


def test_the_path_comes_in_order_and_then_its_contenders(tmp_path):
    process = Process()
    first, second, third = (process.stream(driver_id=number) for number in (7, 8, 9))
    process.launch("producer", at=1 * MS, ends=20 * MS, stream=first)
    process.record_event(1, at=2 * MS, stream=first)
    process.wait_event(1, at=3 * MS, stream=second)
    process.launch("consumer", at=4 * MS, ends=50 * MS, stream=second)
    process.launch("rival", at=5 * MS, ends=90 * MS, stream=third)
    process.sync_stream(at=10 * MS, until=50 * MS + 2 * US, stream=second, site=2)
    timeline = timeline_of(process, tmp_path)
    assert fields(timeline, "name", "stream", "launch_at_ns", "end_at_ns", "ns", "contender") == [
        ("producer", 7, 1 * MS, 20 * MS, 10 * MS, False),
        ("consumer", 8, 4 * MS, 50 * MS, 30 * MS, False),
        ("rival", 9, 5 * MS, 90 * MS, 40 * MS, True),
    ]
    assert timeline[1]["start_at_ns"] == timeline[0]["end_at_ns"]
    assert {(each["start_seen"], each["end_seen"]) for each in timeline} == {(False, True)}


def test_an_end_between_distant_polls_is_not_called_seen(tmp_path):
    process = Process()
    for at in (1 * MS, 2 * MS):
        process.launch("alike", at=at, seen=(5 * MS, 50 * MS))
    process.sync_stream(at=3 * MS, until=50 * MS + 2 * US, site=2)
    assert not timeline_of(process, tmp_path)[0]["end_seen"]


def test_cupti_sees_both_ends(tmp_path):
    process = Process()
    process.use_cupti()
    process.activity(process.launch("late", at=1 * MS, ends=50 * MS), 30 * MS, 50 * MS)
    process.sync_stream(at=2 * MS, until=50 * MS + 2 * US, site=2)
    assert fields(timeline_of(process, tmp_path), "start_at_ns", "start_seen", "end_seen") == [
        (30 * MS, True, True)
    ]


def test_a_long_path_keeps_its_longest_operations_and_all_its_time(tmp_path):
    process = Process()
    end = 10 * MS
    for i in range(600):
        end += 5 * MS if i % 60 == 30 else 100 * US
        process.launch("long" if i % 60 == 30 else "short", at=(1 + i) * 10 * US, ends=end)
    for i in range(20):
        process.launch(
            "rival", at=7 * MS + i * 10 * US, ends=(20 + i) * MS, stream=process.stream()
        )
    process.sync_stream(at=10 * MS, until=end + 2 * US, site=2)
    timeline = timeline_of(process, tmp_path)
    path = [each for each in timeline if not each["contender"]]
    assert [each["name"] for each in path] == ["short", *["long", "short"] * 10]
    assert sum(each["count"] for each in path) == 600
    assert sum(each["ns"] for each in path) == pytest.approx(end - 10 * MS, abs=1)
    assert len(timeline) - len(path) == 6


def test_only_the_stalls_that_waited_most_keep_timelines(tmp_path):
    process = Process()
    for turn in range(50):
        at, line = (1 + turn) * 100 * MS, 1 + turn // 2
        process.launch("work", at=at, ends=at + (1 + line) * MS, site=100)
        process.sync_stream(at=at + MS, until=at + (1 + line) * MS + 2 * US, site=line)
    stalls = harness.report(process.write(tmp_path))["stalls"]
    kept = [sum(bool(call["timeline"]) for call in stall["worst"]) for stall in stalls]
    assert kept == [2] * 3 + [1] * 17 + [0] * 6
