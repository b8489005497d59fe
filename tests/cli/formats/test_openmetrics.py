"""The openmetrics format, and the example alerts."""

import json
import re

import harness
import pytest
from cli_support import one_stall
from exported import export
from harness import MS, STALLBLAME, US
from prometheus import ALERTS, program, samples
from starved_program import hung
from stepping_program import looping
from synthetic import Process, nccl
from synthetic.nccl import Communicator, Kind

MOST_SERIES = 50


def about(seconds):
    return pytest.approx(seconds, abs=0.003)


def late_then_absent(folder, size=4):
    """Rank 2 is 20 ms late for each of 20 steps, and then never comes."""
    for rank in range(size):
        process = Process(pid=100 + rank, rank=rank, world_size=size)
        world = Communicator(7, size, rank)
        for step in range(21):
            start = MS + step * 30 * MS
            process.launch("work", at=start, ends=start + 5 * MS, site=10)
            at = start + (25 * MS if rank == 2 else 5 * MS)
            if step < 20:
                nccl.enqueue(process, world, Kind.ALL_REDUCE, at, ends=start + 26 * MS, site=11)
                process.sync_stream(at=at + 10 * US, until=start + 26 * MS + 5 * US, site=12)
            elif rank != 2:
                nccl.enqueue(process, world, Kind.ALL_REDUCE, at, site=11)
                process.sync_stream(at=at + 10 * US, until=None, site=12)
        process.sample(620 * MS, 9700 * MS, every=500 * MS, site=30)
        process.heartbeat(9606 * MS)
        process.write(folder, end=None)
    return folder


def test_steps_idle_time_and_stalls_are_those_of_the_recording(tmp_path):
    folder = looping(50, pauses={25: 40 * MS}).write(tmp_path / "rec")
    text = export("openmetrics", folder)
    found = samples(text)
    assert (found["processes"], found["steps"], found["slow_steps"]) == (1, 50, 1)
    assert found["step_median_seconds"] == pytest.approx(0.01002, rel=0.001)
    assert found["slow_step_extra_seconds"] == found["gpu_idle_seconds", "gc"] == about(0.04)
    assert found["gpu_idle_seconds", "io"] == about(0.098)
    assert found["account_seconds", "gpu_busy"] == about(0.4)
    assert found["stall_seconds", "kernel"] == about(0.4)
    parts = sum(value for key, value in found.items() if key[0] == "account_seconds")
    assert parts == pytest.approx(found["window_seconds"])
    assert found["open_call_seconds"] == found["stragglers"] == 0
    (tmp_path / "a.json").write_text(json.dumps(harness.report(folder)))
    assert export("openmetrics", tmp_path / "a.json") == text


def test_what_a_recording_cannot_tell_is_left_out(tmp_path):
    found = samples(export("openmetrics", one_stall().write(tmp_path)))
    assert not {"steps", "straggler_rank", "absent_rank", ("gpu_idle_seconds", "io")} & set(found)


def test_a_thread_that_hangs_outside_cuda(tmp_path):
    found = samples(export("openmetrics", hung().write(tmp_path, end=None)))
    assert (found["outside_cuda_seconds"], found["open_call_seconds"]) == (about(5), 0)


def test_a_straggler_and_an_absent_rank_are_values_so_that_ranks_add_no_series(tmp_path):
    few, many = (
        samples(export("openmetrics", late_then_absent(tmp_path / str(size), size)))
        for size in (4, 32)
    )
    assert (few["stragglers"], few["straggler_rank"]) == (1, 2)
    assert few["straggler_cost_seconds"] == pytest.approx(0.4, rel=0.1)
    assert (few["absent_ranks"], few["absent_rank"]) == (1, 2)
    assert (few["open_collective_seconds"], few["open_call_seconds"]) == (about(9), about(9))
    assert set(few) == set(many)
    assert len(few) < MOST_SERIES

    names = {key if isinstance(key, str) else key[0] for key in few} | {"written_timestamp_seconds"}
    rows = re.findall(
        r"^\| (`.*?) \|", (harness.SOURCE / "docs/reference/metrics.md").read_text(), re.M
    )
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == names
    assert set(re.findall(r"stallblame_(\w+)", ALERTS.read_text())) <= names


def test_promtool_accepts_it_with_an_awkward_name(tmp_path):
    path = tmp_path / 'a"b\\c\n\udcff.prom'
    done = harness.execute(STALLBLAME, "report", "-o", path, late_then_absent(tmp_path / "rec"))
    assert done.returncode == 0, done.stderr
    text = path.read_text()
    assert 'stallblame_processes{run="a\\"b\\\\c??"} 4\n' in text
    done = harness.execute(program("promtool"), "check", "metrics", input=text)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_each_alert_fires_and_has_a_near_miss():
    cases = harness.SOURCE / "tests/cli/formats/alert_cases.yml"
    done = harness.execute(program("promtool"), "test", "rules", cases)
    assert done.returncode == 0, done.stdout + done.stderr
    alerts = set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
    assert set(re.findall(r"alertname: (\w+)", cases.read_text())) == alerts
