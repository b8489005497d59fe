"""Steps of a compiled program, recorded on the simulated driver."""

import harness
import pytest
from harness import MS

SOURCE = "tests/fixtures/programs/step_loop.c"
PROGRAM = harness.BUILD / "tests/fixtures/programs/step_loop"


def assert_planted_steps_are_named(steps, index):
    """A busy machine may add slow steps of its own, but none as slow as these."""
    sleep, kernel = sorted(steps["slow"][:2], key=lambda step: step["index"])
    assert (sleep["index"], kernel["index"]) == (index, index + 10)
    for step, kind, marker in (sleep, "sleep", "/* sleep"), (kernel, "kernel", "/* update"):
        cause = step["causes"][0]
        assert cause["kind"] == kind
        assert harness.is_at(cause["site"], SOURCE, harness.line_of(SOURCE, marker))
        assert cause["ns"] > 800 * MS


def test_steps_agree_with_the_programs_own_clock(tmp_path):
    run = harness.record(tmp_path / "rec", PROGRAM, 40, 4, 2 * MS, 15)
    steps = run.json["steps"]
    assert steps["count"] == 40
    assert harness.is_at(steps["site"], SOURCE, harness.line_of(SOURCE, "/* layer"))
    assert steps["median_ns"] == pytest.approx(int(run.stdout), rel=0.2)
    assert_planted_steps_are_named(steps, 15)


@pytest.mark.slow
def test_one_step_in_100_000_is_explained_after_its_detail_was_dropped(tmp_path):
    flags = "--max-size", "4MB"
    run = harness.record(tmp_path / "rec", PROGRAM, 100_000, 4, 20_000, 3000, flags=flags)
    steps = run.json["steps"]
    assert steps["count"] == 100_000
    assert len(steps["series"]) <= 512
    assert_planted_steps_are_named(steps, 3000)
    kept = harness.report("--from", "1ms", run.folder)
    assert "detail-dropped" in [note["id"] for note in kept["notes"]]
    assert kept["steps"]["series"][0]["at_ns"] > steps["slow"][0]["at_ns"]


@pytest.mark.slow
def test_steps_that_began_before_they_could_be_told_are_counted(tmp_path):
    """Each has nearly as many calls as the analysis holds at once."""
    line = f"step_loop.c:{harness.line_of(SOURCE, '/* update')}"
    run = harness.record(tmp_path / "rec", PROGRAM, 4, 90_000, 0)
    steps = harness.report("--step", line, run.folder)["steps"]
    assert [point["count"] for point in steps["series"]] == [1] * 4
