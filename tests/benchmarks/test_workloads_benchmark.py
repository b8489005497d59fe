"""The workloads benchmark's figures, on a kept folder that is made to order."""

import sys

import harness
import pytest
import workloads
from harness import MS
from synthetic import QUICK_NS, Process


def test_idle_time_without_a_known_cause_and_unexplained_stalls_are_unknown():
    causes = [{"kind": "sleep", "ns": 50}, {"kind": "unknown", "ns": 7}]
    unexplained = [{"kind": "unexplained", "name": None, "ns": 5}]
    report = {
        "processes": [{"account": {"startup_ns": 900, "gpu_busy_ns": 40, "gpu_idle_ns": 60}}],
        "idle_by_line": [{"causes": causes}],
        "stalls": [{"background": each, "causes": unexplained} for each in (False, True)],
    }
    assert workloads.unknown_share(report) == pytest.approx(0.15)


def test_a_failed_row_spoils_no_other_and_the_wrong_advice_misses(tmp_path):
    process = Process()
    process.launch("first", 10 * MS, ends=110 * MS)
    process.sync_context(10 * MS + QUICK_NS, 110 * MS + QUICK_NS)
    process.launch("second", 160 * MS + QUICK_NS, ends=260 * MS)
    process.write(tmp_path / "flax-slow")
    for form, end_ms in (("slow", 260), ("native", 250), ("fixed", 210)):
        stages = f"stage turn {MS}\nstage begin {10 * MS}\nstage end {end_ms * MS}\n"
        (tmp_path / f"flax-{form}.log").write_text(stages)
    (tmp_path / "trainer-slow.log").write_text("accelerate is missing\n")

    options = ["--from", tmp_path, "--only", "trainer", "flax"]
    done = harness.execute(sys.executable, workloads.__file__, *options)
    trainer, flax = (line.strip("| ").split(" | ") for line in done.stdout.splitlines()[2:4])
    assert (done.returncode, trainer[-1]) == (1, "failed")
    assert "accelerate is missing" in done.stderr
    assert (flax[3], flax[7], flax[-1]) == ("0.25", "0.04", "miss")
