"""Short launches share marks, and the report stays true when one of them runs long.

Whether a given launch shares its mark depends on when the polls fall, so each case has five phases.
A long run must be put on the right kernel or on a group that holds it, and never on another."""

import signal

import harness
import pytest
from synthetic.decoder import records_in
from synthetic.layout import Record

PROGRAM = harness.BUILD / "tests/fixtures/scenarios/short_launches"
PATH = "tests/fixtures/scenarios/short_launches.c"
PHASES, ROUNDS, STEADY_TURNS, LONG_NS = 5, 600, 20, 60_000_000
GROUP = "one of: "

pytestmark = pytest.mark.gpu_quick


def run(tmp_path, case, driver, **options):
    return harness.record(tmp_path / case, PROGRAM, case, driver=driver, **options).json


def causes_at(result, marker):
    stalls = harness.stalls_at(result, PATH, harness.line_of(PATH, marker))
    return [cause for stall in stalls for cause in stall["causes"] if cause["kind"] == "kernel"]


def holds(work, kernel):
    return kernel in work["name"].removeprefix(GROUP).split("; ")


def count_of(result, kernel):
    rows = [row for row in result["kernels"] if row["name"] == kernel]
    return sum(row["count"] for row in rows if row["site"]["function"] == "run_rounds")


def marked_share(result):
    (process,) = result["processes"]
    return process["marks"] / result["kernel_summary"]["count"]


def test_most_short_launches_get_no_mark_and_all_are_counted(tmp_path, driver, figure):
    result = run(tmp_path, "steady", driver)
    figure(f"{marked_share(result):.0%} of the launches have a mark")
    assert marked_share(result) < 0.75
    counts = [count_of(result, name) for name in ("first", "second", "third")]
    assert counts == [PHASES * STEADY_TURNS * ROUNDS] * 3


@pytest.mark.parametrize(
    ("case", "env"), [("own_stream", {}), ("steady", {"STALLBLAME_MARK_ALL": 1})]
)
def test_every_launch_has_a_mark_in_a_created_stream_or_on_request(tmp_path, driver, case, env):
    assert marked_share(run(tmp_path, case, driver, env=env)) >= 1


@pytest.mark.parametrize(
    ("case", "marker"),
    [
        ("long_then_wait", "/* the wait */"),
        ("long_then_copy", "/* the copy */"),
        ("long_then_other_thread", "/* another thread's */"),
    ],
)
def test_a_long_run_among_them_is_never_put_on_another(tmp_path, driver, case, marker):
    result = run(tmp_path, case, driver)
    causes = causes_at(result, marker)
    assert sum(c["ns"] for c in causes if holds(c, "second")) > 0.8 * PHASES * LONG_NS
    assert sum(c["ns"] for c in causes if not holds(c, "second")) < 0.5 * LONG_NS
    middle = harness.line_of(PATH, "the middle one")
    for cause in (c for c in causes if c["name"].startswith(GROUP) and holds(c, "second")):
        assert cause["site"] is None
        assert any(harness.is_at(member["origin"], PATH, middle) for member in cause["nodes"])
    for cause in (c for step in result["steps"]["slow"] for c in step["causes"]):
        assert not (cause["name"] or "").startswith(GROUP) or cause["site"] is None
    assert count_of(result, "second") == count_of(result, "third") == PHASES * ROUNDS


def test_the_members_of_a_group_that_ran_long_get_marks_from_then_on(tmp_path, driver):
    causes = causes_at(run(tmp_path, "long_twice", driver), "/* the second time */")
    assert sum(c["ns"] for c in causes if c["name"] == "second") > 0.9 * PHASES * LONG_NS


def test_a_long_kernel_from_another_line_shares_no_mark(tmp_path, driver):
    longest = causes_at(run(tmp_path, "another_long", driver), "/* behind that line */")[0]
    assert longest["name"] == "second"
    assert harness.is_at(longest["site"], PATH, harness.line_of(PATH, "a line of its own"))
    assert longest["ns"] > 0.9 * PHASES * LONG_NS


@pytest.mark.parametrize(("case", "long_runs"), [("long_then_pause", 5), ("short_then_pause", 0)])
def test_what_ran_while_the_program_paused_is_seen(tmp_path, driver, case, long_runs):
    result = run(tmp_path, case, driver)
    ran_ns = sum(row["total_ns"] for row in result["kernels"] if holds(row, "third"))
    assert ran_ns == pytest.approx(long_runs * LONG_NS, abs=0.9 * LONG_NS)


def test_no_late_mark_breaks_a_capture(tmp_path, driver):
    assert run(tmp_path, "capture", driver)["processes"][0]["complete"]


def test_no_late_mark_lands_after_a_wait(tmp_path, driver):
    """The program fails if a query after a wait finds the stream busy."""
    assert run(tmp_path, "query_after_wait", driver)["processes"][0]["complete"]


@pytest.mark.parametrize(
    ("case", "least", "most"), [("wait_after_each", 0, 500), ("query_after_wait", 10, 2000)]
)
def test_the_last_of_a_regular_run_needs_no_late_mark(tmp_path, driver, case, least, most):
    env = {"LD_PRELOAD": harness.SHIM, "STALLBLAME_OUTPUT": tmp_path, "STALLBLAME_REPORT": 0}
    assert harness.execute(PROGRAM, case, env=harness.environment(driver, **env)).returncode == 0
    late_marks = sum(kind is Record.LATE_MARK for kind, _ in records_in(tmp_path))
    assert least <= late_marks <= most


def test_two_threads_in_the_legacy_stream_keep_their_marks_in_step(tmp_path, driver):
    result = run(tmp_path, "two_threads", driver)
    assert count_of(result, "third") == PHASES * ROUNDS
    assert result["running"] == []
    assert [note for note in result["notes"] if note["id"] == "marks-skipped"] == []


def test_an_exit_leaves_no_short_launch_running(tmp_path, driver):
    result = run(tmp_path, "exit_at_once", driver)
    assert sum(1 + work["queued"] for work in result["running"]) <= 2


@pytest.mark.parametrize(
    "env",
    [{}, {"STALLBLAME_MARK_ALL": 1, "SIMCUDA_ERROR_NAME_MS": 20}],
    ids=["shared marks", "the watcher meets it while a launch notes it"],
)
def test_a_fault_among_them_is_found_and_nothing_runs_on(tmp_path, env):
    env = env | {"SIMCUDA_FAULT_KERNEL": "third", "SIMCUDA_FAULT_AFTER": ROUNDS - 1}
    result = run(tmp_path, "short_then_pause", "simulator", env=env, exit_code=1)
    (fault,) = result["faults"]
    assert any(holds(work, "third") for work in fault["in_flight"])
    assert result["processes"][0]["account"]["gpu_busy_ns"] < LONG_NS


def test_a_kill_names_the_long_run_or_its_group(tmp_path, driver):
    result = run(tmp_path, "killed", driver, exit_code=128 + signal.SIGKILL)
    (running,) = result["running"]
    assert holds(running, "second")
