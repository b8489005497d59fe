"""Launches that share a mark: their counts, their times, and a group that ran long."""

import harness
import pytest
from harness import MS, US
from synthetic import Process
from synthetic.reading import cause_of, only_finding, stall_at, text_of

WAIT = 50
AT = 100 * MS


def roughly(expected):
    return pytest.approx(expected, abs=50 * US)


def counts(result):
    return {row["name"]: row["count"] for row in result["kernels"]}


def long_group(names="abc", lines=(10, 11, 12), *, is_late=False):
    """Together they run for 40 ms, and a call waits for them."""
    process = Process()
    seen = (AT + 40 * MS - 1, AT + 40 * MS)
    for index, (name, line) in enumerate(zip(names, lines, strict=True)):
        if index < len(names) - 1 or is_late:
            process.unmarked_launch(name, AT + index * 10 * US, site=line)
        else:
            process.launch(name, AT + index * 10 * US, site=line, seen=seen)
    if is_late:
        process.late_mark(AT + 29 * US, seen)
    process.sync_stream(AT + 30 * US, AT + 40 * MS + 5 * US, site=WAIT)
    return process


@pytest.mark.parametrize("is_late", [False, True], ids=["shared", "late"])
def test_a_long_run_goes_to_the_group_and_to_no_member(tmp_path, is_late):
    result = harness.report(long_group(is_late=is_late).write(tmp_path))
    causes = [c for c in stall_at(result, WAIT)["causes"] if c["ns"] > 50 * US]
    assert [(c["kind"], c["name"], c["site"]) for c in causes] == [
        ("kernel", "one of: a; b; c", None)
    ]
    assert causes[0]["ns"] == roughly(40 * MS)
    members = {(each["name"], each["origin"]["line"]) for each in causes[0]["nodes"]}
    assert members == {("a", 10), ("b", 11), ("c", 12)}
    assert counts(result) == {"one of: a; b; c": 1, "a": 1, "b": 1, "c": 1}
    assert result["kernel_summary"]["count"] == 3
    assert all(row["estimated"] for row in result["kernels"] if len(row["name"]) == 1)
    assert result["processes"][0]["marks"] == 1


def test_the_text_names_the_members_and_their_lines(tmp_path):
    text = text_of(long_group(), tmp_path)
    assert "kernel group (a, b, c), launched at several lines" in text
    assert "one or more of 3 kernels that had been short" in text


def test_the_largest_group_keeps_every_member(tmp_path):
    process, names = Process(), [f"kernel_{index:02}" for index in range(32)]
    for index, name in enumerate(names):
        process.unmarked_launch(name, AT + index * 10 * US, site=10 + index)
    process.late_mark(AT + 400 * US, (AT + 40 * MS - 1, AT + 40 * MS))
    process.sync_stream(AT + 401 * US, AT + 40 * MS + 5 * US, site=WAIT)
    group = stall_at(harness.report(process.write(tmp_path)), WAIT)["causes"][0]
    assert group["name"] == "one of: " + "; ".join(names)
    assert sorted(each["name"] for each in group["nodes"]) == names


def test_a_group_from_one_line_has_that_site(tmp_path):
    wait = stall_at(harness.report(long_group(lines=(10, 10, 10)).write(tmp_path)), WAIT)
    assert cause_of(wait, "one of: a; b; c")["site"]["line"] == 10


def test_launches_of_one_kernel_from_one_line_are_no_group(tmp_path):
    result = harness.report(long_group("aaa", (10, 10, 10)).write(tmp_path))
    assert cause_of(stall_at(result, WAIT), "a")["ns"] == roughly(40 * MS)
    assert counts(result) == {"a": 3}


def test_the_advice_for_a_group_is_to_tell_its_members_apart(tmp_path):
    process = long_group()
    process.calls.pop()
    process.copy(AT + 30 * US, AT + 40 * MS + 10 * US, site=WAIT)
    finding = only_finding(process, tmp_path, "hidden-wait")
    assert "STALLBLAME_MARK_ALL=1" in finding["fix"]
    assert not finding["command"]


def test_short_launches_that_share_marks_are_counted_and_leave_the_gpu_idle(tmp_path):
    process = Process()
    for poll in range(100):
        at = AT + poll * MS
        for index in range(15):
            process.unmarked_launch("ab"[index % 2], at + index * 60 * US, site=10 + index % 2)
        process.launch("b", at + 900 * US, site=11, seen=(0, at + 990 * US))
    result = harness.report(process.write(tmp_path))
    assert counts(result) == {"a": 800, "b": 800}
    (seen,) = result["processes"]
    assert seen["marks"] == 100
    assert seen["account"]["gpu_busy_ns"] < 10 * MS


def test_a_late_mark_that_was_pending_for_a_moment_shows_no_long_run(tmp_path):
    process = Process()
    process.unmarked_launch("a", AT, site=10)
    process.unmarked_launch("b", AT + 10 * US, site=11)
    process.late_mark(AT + 2 * MS, (AT + 2 * MS + 3 * US, AT + 2 * MS + 6 * US))
    process.launch("c", AT + 50 * MS, ends=AT + 50 * MS + 20 * US, site=12)
    result = harness.report(process.write(tmp_path))
    assert counts(result) == {"a": 1, "b": 1, "c": 1}
    assert sum(row["total_ns"] for row in result["kernels"]) < 100 * US


def test_a_group_that_never_ended_is_what_was_running(tmp_path):
    process = Process()
    process.unmarked_launch("a", AT, site=10)
    process.unmarked_launch("b", AT + 10 * US, site=11)
    process.late_mark(AT + 19 * US)
    process.sync_stream(AT + 20 * US, None, site=WAIT)
    process.heartbeat(AT + 2000 * MS)
    result = harness.report(process.write(tmp_path, end=None))
    assert [work["name"] for work in result["running"]] == ["one of: a; b"]
