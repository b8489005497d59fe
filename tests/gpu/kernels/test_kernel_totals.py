"""In one recording, each kernel's total by marks is within 5% of CUPTI's, or is marked."""

import importlib.util
import sys
from pathlib import Path

import harness
import pytest

pytestmark = pytest.mark.gpu

SCRIPT = Path(__file__).parent.with_name("frameworks") / "pytorch_kernels.py"


def compare(figure, folder, name):
    """Returns the part of the GPU's time in kernels above 1% whose totals are not marked."""
    cupti = harness.report(folder, "--range", name)["kernel_summary"]
    marks = harness.report(folder, "--range", name, "--source", "marks")["kernel_summary"]
    assert not cupti["estimated"]
    by_name = {row["name"]: row for row in marks["by_kernel"]}
    large = [row for row in cupti["by_kernel"] if row["total_ns"] > cupti["total_ns"] / 100]
    errors = {row["name"]: by_name[row["name"]]["total_ns"] / row["total_ns"] - 1 for row in large}
    sure = [row for row in large if not by_name[row["name"]]["estimated"]]
    worst = max((abs(errors[row["name"]]) for row in sure), default=0)
    figure(
        f"{len(large)} kernels, {sum(abs(error) <= 0.05 for error in errors.values())} within 5%, "
        f"{len(sure)} unmarked, the worst of those by {100 * worst:.1f}%"
    )
    assert all(by_name[row["name"]]["count"] == row["count"] for row in large)
    assert worst <= 0.05
    return sum(row["total_ns"] for row in sure) / cupti["total_ns"]


@pytest.mark.parametrize(
    ("name", "least_unmarked"),
    [
        ("waited", 0.7),
        ("queued", 0.7),
        ("side by side", 0.7),
        ("one by one", 0),
        ("unwaited", 0),
        ("varying", 0),
        ("long", 0),
        ("crowded", 0),
    ],
)
@pytest.mark.gpu_quick
def test_kernels_of_known_lengths(recorded, figure, name, least_unmarked):
    run = recorded("tests/gpu/kernel_mix", flags=["--cupti"])
    assert compare(figure, run.folder, name) >= least_unmarked


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs torch")
    folder = tmp_path_factory.mktemp("kernel_training") / "recording"
    return harness.record(folder, sys.executable, SCRIPT, driver="gpu", flags=["--cupti"]).folder


@pytest.mark.parametrize(
    ("name", "least_unmarked"),
    [("small", 0), ("medium", 0), ("convolutions", 0), ("large", 0.5), ("queued", 0.5)],
)
def test_training(training, figure, name, least_unmarked):
    assert compare(figure, training, name) >= least_unmarked


def test_modules_and_operators(training):
    summary = harness.report(training, "--range", "queued")["kernel_summary"]
    modules, operators = (
        {row["name"]: row for row in summary[by]} for by in ("by_module", "by_operator")
    )
    # 15 steps of 4 layers. The backward pass has two products for each, less one for the input.
    assert operators["aten::addmm"]["count"] >= 60
    assert operators["aten::mm"]["count"] >= 15 * 7
    assert {"aten::gelu", "aten::gelu_backward", "aten::native_layer_norm"} <= set(operators)
    if sys.version_info >= (3, 11):  # noqa: UP036 - a GPU node may have an older Python
        products_ns = operators["aten::addmm"]["total_ns"] + operators["aten::mm"]["total_ns"]
        assert modules["Linear"]["total_ns"] == pytest.approx(products_ns, rel=0.05)
        assert modules["Sequential"]["total_ns"] > modules["Linear"]["total_ns"]
