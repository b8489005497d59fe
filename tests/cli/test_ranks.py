"""Jobs on the simulated driver and the mock NCCL, from the shim to the report."""

import os
import signal
import subprocess
import time

import harness
import pytest
from nccl_recording import JOB, mock_environment
from rank_reports import absent, blamed, report

SOURCE = "tests/fixtures/nccl/timed.c"
RANKS, STEPS, DELAY_MS = 4, 12, 100
PATIENCE_S = 60


def line(marker):
    return harness.line_of(SOURCE, marker)


def command(tmp_path, scenario, life_s, *flags):
    job = JOB, scenario, tmp_path / "meet", RANKS, STEPS, DELAY_MS, life_s
    return [
        str(word) for word in (harness.STALLBLAME, "run", "-o", tmp_path / "r", *flags, "--", *job)
    ]


def run(tmp_path, scenario, life_s=PATIENCE_S):
    harness.execute(
        *command(tmp_path, scenario, life_s), env=harness.environment(**mock_environment())
    )
    return report(tmp_path / "r")


@pytest.mark.parametrize(
    ("scenario", "rank", "kind", "marker"),
    [
        ("chain", 3, "sleep", "chain sleeps"),
        pytest.param("slow_kernel", 1, "kernel", "slow_kernel computes", marks=pytest.mark.slow),
        pytest.param("captured", 1, "sleep", "captured sleeps", marks=pytest.mark.slow),
    ],
)
def test_the_straggler_is_named_with_its_line(tmp_path, scenario, rank, kind, marker):
    result = run(tmp_path, scenario)
    assert blamed(result) == {rank: (kind, line(marker))}
    assert (result["verdict"]["kind"], result["missing"]) == ("rank", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "name", "rank"),
    [("never_connects", "AllReduce", 1), ("never_creates", "CommInit", 3)],
)
def test_ranks_that_hang_inside_nccl_on_the_host(tmp_path, scenario, name, rank):
    (missing,) = run(tmp_path, scenario, life_s=3)["missing"]
    assert (missing["name"], len(missing["arrived"])) == (name, RANKS - 1)
    assert absent(missing) == {rank: ("host", "sleep", line(f"{scenario} sleeps"))}


@pytest.mark.parametrize("scenario", ["never_joins", pytest.param("dies", marks=pytest.mark.slow)])
def test_top_and_the_alarm_say_who_is_missing_while_the_job_hangs(tmp_path, scenario):
    place = f"timed.c:{line('never_joins sleeps')}"
    answer = {
        "never_joins": f"rank 2 never joined, and was sleeping at {place}",
        "dies": "rank 3 never joined, and had died",
    }[scenario]
    log = tmp_path / "log"
    with log.open("w") as stderr:
        job = subprocess.Popen(
            command(tmp_path, scenario, PATIENCE_S, "--hang-after", "500ms"),
            env=harness.environment(**mock_environment()),
            stderr=stderr,
            start_new_session=True,
        )
    try:
        while answer not in " ".join(log.read_text().split()) and job.poll() is None:
            time.sleep(0.05)
        assert job.poll() is None, log.read_text()
        top = harness.execute(harness.STALLBLAME, "top", "--once", tmp_path / "r").stdout
        assert answer in " ".join(top.split())
    finally:
        os.killpg(job.pid, signal.SIGKILL)
        job.wait()
