"""A kill, an exit and a device fault, each with work in flight on a real GPU."""

import signal

import harness
import pytest
from harness import MS

pytestmark = [pytest.mark.gpu, pytest.mark.gpu_quick]

SOURCE = "tests/gpu/work_in_flight.cu"


def record(folder, variant, exit_code):
    program = harness.BUILD / "tests/gpu/work_in_flight"
    if not program.exists():
        pytest.skip("work_in_flight was not built")
    run = harness.record(folder, program, variant, driver="gpu", timeout=60, exit_code=exit_code)
    print(run.text, *(run.json[part] for part in ("waiting", "running", "faults")), sep="\n")
    return run


def is_at(item, marker):
    return harness.is_at(item["site"], SOURCE, harness.line_of(SOURCE, marker))


def is_culprit(operation):
    return "spin_then_store" in (operation["name"] or "") and is_at(operation, "// the culprit")


def test_a_killed_copy_names_the_kernel_that_it_waited_for(tmp_path):
    run = record(tmp_path, "killed", 128 + signal.SIGKILL)
    (waiting,) = run.json["waiting"]
    assert waiting["call"] == "cudaMemcpy"
    assert is_at(waiting, "// waits")
    assert is_culprit(waiting["on"])
    assert waiting["for_ns"] > 300 * MS
    assert run.text.startswith("The main thread was still in cudaMemcpy")


def test_a_kernel_that_nobody_waited_for_is_named(tmp_path):
    run = record(tmp_path, "unwaited", 3)
    (running,) = run.json["running"]
    assert is_culprit(running)
    assert (running["queued"], run.json["waiting"]) == (1, [])
    assert running["for_ns"] > 300 * MS


def test_an_illegal_address_names_what_was_in_flight(tmp_path):
    run = record(tmp_path, "fault", 4)
    (fault,) = run.json["faults"]
    assert (fault["error"], fault["call"]) == ("CUDA_ERROR_ILLEGAL_ADDRESS", "cudaMemcpy")
    first, second = fault["in_flight"]
    assert is_culprit(first)
    assert is_at(second, "// queued behind it")
    assert run.json["running"] == []


def test_work_left_at_exit_is_no_alarm(tmp_path):
    run = record(tmp_path, "exit", 0)
    # The runtime's clean-up may wait for the kernel, which is then a cause like any other.
    causes = [cause for stall in run.json["stalls"] for cause in stall["causes"]]
    assert any(is_culprit(operation) for operation in run.json["running"] + causes)
    assert "still in" not in run.text
    assert run.json["faults"] == []
