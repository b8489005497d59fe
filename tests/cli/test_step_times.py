"""Steps in diff, check and top."""

import json

import harness
import pytest
from cli_support import assert_refused, one_stall, stallblame
from edited_program import Version
from harness import MS, US
from stepping_program import COLLECT, HOST_NS, LAUNCH, LOAD, STEP_NS, WORK_NS, looping
from synthetic import SCRIPT


def about(ns):
    return pytest.approx(ns, abs=100 * US)


@pytest.fixture
def diff(tmp_path):
    """Gives the JSON and the text. A saved report must compare as its folder does."""

    def run(before, after):
        folders = before.write(tmp_path / "a"), after.write(tmp_path / "b")
        (tmp_path / "a.json").write_text(json.dumps(harness.report(folders[0])))
        text = stallblame("diff", *folders).stdout
        assert stallblame("diff", tmp_path / "a.json", folders[1]).stdout == text
        assert len(text.splitlines()) <= 24
        return json.loads(stallblame("diff", "--format", "json", *folders).stdout), text

    return run


def changed(result):
    return [
        (change["change"], *(change[side] and change[side]["site"]["line"] for side in SIDES))
        for change in result["steps"]["changes"]
        if change["change"] != "same"
    ]


SIDES = "before", "after"


def test_a_longer_run_of_the_same_steps_has_not_changed(diff):
    result, text = diff(looping(20), looping(80, shift=7))
    assert text.startswith("The median step is about the same, 10.0 ms and then 10.0 ms.\n")
    assert "A has 20 steps and B 80" in text
    steps = result["steps"]
    assert (steps["verdict"], steps["lengths_differ"], changed(result)) == ("same", True, [])
    assert [steps[side]["count"] for side in SIDES] == [20, 80]
    assert all(change["before"] and change["after"] for change in steps["changes"])
    assert result["verdict"] == "grew"
    assert "Stalled time grew from 160 ms to 640 ms" in text


def test_a_shorter_run_of_slower_steps_names_the_kernel(diff):
    result, text = diff(looping(80), looping(20, work=WORK_NS + 3 * MS, shift=7))
    assert text.splitlines()[0] == (
        "The median step grew from 10.0 ms to 13.0 ms: "
        f"kernel backward launched at a.py:{LAUNCH + 8} grew by 3.00 ms."
    )
    assert (result["steps"]["verdict"], result["verdict"]) == ("grew", "shrank")
    assert result["steps"]["net_ns"] == about(3 * MS)
    assert changed(result) == [("grew", LAUNCH + 1, LAUNCH + 8)]


def test_a_faster_host_shrinks_the_step_at_its_line(diff):
    result, text = diff(looping(20, host=HOST_NS + 6 * MS), looping(40, shift=3))
    assert f"waiting for I/O at a.py:{LOAD + 3} shrank by " in text.splitlines()[0]
    assert changed(result) == [("shrank", LOAD, LOAD + 3)]


def test_between_runs_of_one_length_the_totals_still_come_first(diff):
    result, text = diff(looping(20), looping(20, work=2 * WORK_NS))
    assert text.startswith("Stalled time grew from 160 ms to 320 ms")
    assert "The median step grew from 10.0 ms to 18.0 ms" in text
    assert not result["steps"]["lengths_differ"]


@pytest.mark.parametrize(("more", "verdict"), [(400 * US, "same"), (500 * US, "grew")])
def test_noise_is_3_percent_of_the_gpu_s_work_and_10_of_its_idle_time(diff, more, verdict):
    result, _ = diff(looping(20), looping(20, work=WORK_NS + more))
    assert result["steps"]["verdict"] == verdict


def test_steps_that_vary_widely_need_a_larger_change(diff):
    spread = {index: index * 7 % 10 * 300 * US for index in range(40)}
    result, text = diff(looping(40, longer=spread), looping(40, longer=spread, work=WORK_NS + MS))
    assert (result["steps"]["verdict"], result["steps"]["net_ns"]) == ("same", about(MS))
    assert text.count("but the steps of one run differ by more") == 1


def test_slow_steps_leave_the_median_alone_and_are_counted(diff):
    result, text = diff(looping(60), looping(30, pauses={10: 50 * MS, 20: 50 * MS}))
    assert result["steps"]["verdict"] == "same"
    assert "B 30 steps (2 slow); the 99th percentile went from 10.0 ms to 60.0 ms" in text


def fetching(steps, copies, size):
    version = Version()
    for _ in range(steps):
        start = version.now
        for _ in range(copies):
            version.launch(50, "m", MS).copy(51, size=size)
        if copies > 1:
            version.process.push("step", at=start, until=version.now - 1)
    return version


@pytest.mark.parametrize("after", [(20, 1, 40), (20, 10, 4)], ids=["batched", "outer loop"])
def test_steps_that_hold_different_work_are_not_compared(diff, after):
    result, text = diff(fetching(200, 1, 4), fetching(*after))
    assert result["steps"] is None
    assert "hold different work" in text and "median" not in text


def test_a_run_without_steps_is_compared_by_its_totals_alone(diff):
    result, text = diff(one_stall(), looping(20))
    assert result["steps"] is None
    assert "median" not in text and "different work" not in text


@pytest.mark.parametrize("saved", [False, True])
def test_check_holds_steady_steps_to_both_budgets(tmp_path, saved):
    pauses = {0: 500 * MS, 30: 40 * MS, 60: 40 * MS}
    run = looping(100, pauses=pauses).write(tmp_path / "rec")
    if saved:
        (tmp_path / "a.json").write_text(json.dumps(harness.report(run)))
        run = tmp_path / "a.json"
    assert stallblame("check", "--median-step", "10.1ms", "--p99-step", "51ms", run).returncode == 0
    done = stallblame("check", "--median-step", "9.9ms", run)
    assert done.returncode == 1
    assert done.stdout.startswith(
        f"{SCRIPT}:{LAUNCH + 1}: the median of 99 steady steps is 10.0 ms"
    )
    assert done.stdout.endswith("[median-step]\n")
    done = stallblame("check", "--median-step", "11ms", "--p99-step", "49 ms", run)
    assert (done.returncode, done.stdout) == (
        1,
        f"{SCRIPT}:{COLLECT}: the 99th percentile of 99 steady steps is 50.0 ms, over the limit of "
        f"49.0 ms; 2 slow steps lost 80.0 ms here: garbage collection at a.py:{COLLECT} "
        "[p99-step]\n",
    )


def test_no_allow_list_lets_a_slow_step_pass(tmp_path):
    (tmp_path / "allowed").write_text("a.py:*\n")
    run = looping(20).write(tmp_path / "rec")
    done = stallblame("check", "--allow", tmp_path / "allowed", "--median-step", "5ms", run)
    assert (done.returncode, done.stderr) == (1, "stallblame: check failed: 1 violation\n")


@pytest.mark.parametrize("flag", ["--median-step", "--p99-step"])
def test_a_budget_for_steps_never_passes_a_run_without_them(tmp_path, flag):
    run = one_stall().write(tmp_path)
    assert_refused(stallblame("check", flag, "1h", run), f"cannot check {flag}: no steps")
    assert_refused(stallblame("check", flag, "10%", run), f"{flag} needs a time")
    assert_refused(stallblame("check", "--forbid", flag[2:], run), f"use {flag} for it")


def test_top_shows_the_latest_step_and_those_of_its_window(tmp_path):
    slower = dict.fromkeys(range(100, 200), STEP_NS)
    looping(200, longer=slower).write(tmp_path, end=None)
    view = stallblame("top", "--once", "--last", "1s", tmp_path).stdout
    (line,) = (line for line in view.splitlines() if line.startswith("Last step"))
    assert line.startswith("Last step: 20.0 ms; of the last ")
    assert line.endswith("median 20.0 ms, 99th percentile 20.0 ms")


def test_top_does_not_take_the_step_under_way_for_the_latest(tmp_path):
    program = Version()
    for _ in range(30):
        program.launch(10, "k", 2 * MS).sync(11).launch(12, "m", 18 * MS).copy(13)
    program.launch(10, "k", 2 * MS).sync(11).write(tmp_path, end=None)
    assert "Last step: 20.1 ms;" in stallblame("top", "--once", tmp_path).stdout
