"""Every way of waiting, planted by a scenario, on the simulated driver and on the GPU."""

import sys

import harness
import pytest
import scenario_truth as truth
from scenario_truth import SOURCES, Judge, ms, play

STILL_CPU_CLOCK = truth.PROGRAM.with_name("libstill_cpu_clock.so")
JOINED_LOOPS = ["polling_two_streams", "polling_many_streams", "polling_held_up"]
WITH_THEIR_OWN_TEST = {"demo", "filled_device", "ranges_and_idle", "two_devices", *JOINED_LOOPS}
TIMED_ELSEWHERE = {"microsecond_kernels", *truth.ACCURACY_SCENARIOS}
PLAIN = [name for name in truth.names() if name not in WITH_THEIR_OWN_TEST | TIMED_ELSEWHERE]


@pytest.mark.parametrize(("driver", "source"), SOURCES)
@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.gpu_quick("*-gpu", "captured_graph-gpu-cupti", "pageable_copies-gpu-cupti")
def test_the_report_tells_the_truth(tmp_path, name, driver, source):
    Judge(play(tmp_path, name, driver, source)).verdict()


@pytest.mark.parametrize(("driver", "source"), SOURCES)
@pytest.mark.parametrize("name", JOINED_LOOPS)
@pytest.mark.gpu_quick("polling_two_streams-gpu", "polling_held_up-gpu")
def test_a_loop_over_several_streams_waits_for_the_last(tmp_path, name, driver, source):
    Judge(play(tmp_path, name, driver, source, LD_PRELOAD=STILL_CPU_CLOCK)).verdict()


def test_a_wait_crosses_devices(tmp_path):
    outcome = play(tmp_path, "two_devices", "simulator", "marks")
    Judge(outcome).verdict()
    (process,) = outcome.run.json["processes"]
    assert [device["ordinal"] for device in process["devices"]] == [0, 1]


def test_the_demo_shows_a_wait_in_each_direction(tmp_path, driver):
    run = play(tmp_path, "demo", driver, "marks").run
    path = "tests/fixtures/scenarios/demo.c"
    (copy,) = harness.stalls_at(run.json, path, harness.line_of(path, "cuMemcpyDtoH("))
    kernel = copy["causes"][0]
    assert (kernel["kind"], kernel["name"]) == ("kernel", "move_bodies"), truth.describe(copy)
    assert harness.is_at(kernel["site"], path, harness.line_of(path, "cuLaunchKernel("))
    assert kernel["ns"] > 0.75 * copy["total_ns"], truth.describe(copy)
    assert "move_bodies" in run.text
    pause = harness.line_of(path, "usleep(")
    assert harness.is_at(run.json["idle_by_line"][0]["site"], path, pause), run.text
    assert f"demo.c:{pause}" in run.text


@pytest.mark.parametrize(("driver", "source"), SOURCES)
@pytest.mark.gpu_quick("gpu-cupti")
def test_a_kernel_that_fills_the_device_is_a_bystander(tmp_path, driver, source):
    outcome = play(tmp_path, "filled_device", driver, source)
    Judge(outcome).verdict()
    (wait,) = outcome.stalls
    (expected,) = wait["causes"]
    (cause,) = truth.matching_causes(outcome.reported(wait)[0], expected)
    assert [other["name"] for other in cause["contended_with"]] == ["innocent"], cause
    if source == "cupti":
        figures = f"queued {ms(cause['queued_ns'])}, truly {ms(expected['queued_ns'])}"
        assert expected["queued_ns"] > wait["ns"] / 4, f"the device was not full: {figures}"
        error_ns = abs(cause["queued_ns"] - expected["queued_ns"])
        assert error_ns <= outcome.tolerance_ns(wait), figures


@pytest.mark.parametrize(("driver", "source"), SOURCES)
@pytest.mark.gpu_quick("gpu*")
def test_ranges_label_and_select_and_idle_time_has_its_lines(tmp_path, driver, source):
    outcome = play(tmp_path, "ranges_and_idle", driver, source)
    Judge(outcome).verdict()
    warm_up, step = outcome.stalls
    selected = harness.report("--range", "step", outcome.run.folder)
    assert not outcome.reported(warm_up, selected)
    (kept,), (whole,) = outcome.reported(step, selected), outcome.reported(step)
    assert kept["total_ns"] == whole["total_ns"]

    if source == "cupti":
        expected, idle = outcome.truths[-1], outcome.run.json["idle"]
        idle_ns = sum(
            gap["ns"]
            for gap in idle
            if harness.is_at(gap["after"], *expected["after"])
            and harness.is_at(gap["until"], *expected["until"])
        )
        assert idle_ns == pytest.approx(expected["idle_ns"], rel=0.02), (expected, idle)


TWO_CHECKS = """
import time
from simulator_client import Driver
driver = Driver()
stream = driver.stream()
driver.launch(stream, 200_000_000)
driver.result("cuStreamQuery", stream)
time.sleep(0.5)
driver.result("cuStreamQuery", stream)
"""


def test_two_checks_far_apart_are_no_polling_loop(tmp_path):
    env = {"PYTHONPATH": harness.SUPPORT}
    result = harness.record(tmp_path, sys.executable, "-c", TWO_CHECKS, env=env).json
    queries = [stall for stall in result["stalls"] if stall["call"] == "cuStreamQuery"]
    assert sum(stall["count"] for stall in queries) == 2
    assert harness.cause_ns(queries, "kernel") == 0
