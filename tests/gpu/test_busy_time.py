"""Marks and CUPTI agree on how much of the time the GPU had work, in one and the same recording."""

import importlib.util
import sys
from pathlib import Path

import harness
import pytest

pytestmark = pytest.mark.gpu

MOST_POINTS = 5


def busy_percent(source, *arguments):
    flags = ["--source", "marks"] if source == "marks" else []
    (process,) = harness.report(*flags, *arguments)["processes"]
    assert process["source"] == source
    account = process["account"]
    return 100 * account["gpu_busy_ns"] / (account["gpu_busy_ns"] + account["gpu_idle_ns"])


def assert_sources_agree(figure, *arguments):
    marks, cupti = (busy_percent(source, *arguments) for source in ("marks", "cupti"))
    figure(f"busy for {marks:.1f}% by marks, {cupti:.1f}% by CUPTI")
    assert abs(marks - cupti) <= MOST_POINTS


@pytest.mark.gpu_quick("2-10", "20-0")
@pytest.mark.parametrize(("kernel_us", "host_us"), [(0, 0), (2, 10), (10, 15), (100, 200), (20, 0)])
def test_a_loop_of_launches(recorded, figure, kernel_us, host_us):
    run = recorded(f"tests/fixtures/idle/planted loop {kernel_us} {host_us}", flags=["--cupti"])
    assert_sources_agree(figure, run.folder)


def assert_most_marks_are_shared(figure, *arguments):
    report = harness.report(*arguments)
    share = report["processes"][0]["marks"] / report["kernel_summary"]["count"]
    figure(f"{share:.0%} of the launches have a mark")
    assert share < 0.5


@pytest.mark.gpu_quick("2-10")
@pytest.mark.parametrize(("kernel_us", "host_us"), [(0, 0), (2, 10), (10, 15), (20, 25), (15, 60)])
def test_a_loop_of_launches_that_share_marks(recorded, figure, kernel_us, host_us):
    run = recorded(f"tests/fixtures/idle/planted legacy {kernel_us} {host_us}", flags=["--cupti"])
    assert_sources_agree(figure, run.folder)
    assert_most_marks_are_shared(figure, run.folder)


@pytest.mark.parametrize("stream", ["loop", "legacy"])
def test_kernels_so_close_that_a_microsecond_is_ten_points(recorded, figure, stream):
    folder = recorded(f"tests/fixtures/idle/planted {stream} 5 5", flags=["--cupti"]).folder
    marks, cupti = (
        harness.report(*flags, folder)["kernel_summary"] for flags in (["--source", "marks"], [])
    )
    error_ns = (marks["total_ns"] - cupti["total_ns"]) / cupti["count"]
    figure(f"each kernel is {error_ns:+.0f} ns off")
    assert abs(error_ns) <= 1500


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs torch")
    folder = tmp_path_factory.mktemp("busy_training") / "recording"
    script = Path(__file__).with_name("frameworks") / "pytorch_steps.py"
    return harness.record(folder, sys.executable, script, driver="gpu", flags=["--cupti"])


@pytest.mark.parametrize("batch", ["small", "medium", "large"])
def test_a_training_step(training, figure, batch):
    assert_sources_agree(figure, "--range", batch, training.folder)


@pytest.mark.parametrize("batch", ["small, long", "modest, long"])
def test_training_steps_that_share_marks(training, figure, batch):
    assert_sources_agree(figure, "--range", batch, training.folder)
    assert_most_marks_are_shared(figure, "--range", batch, training.folder)
