"""Forward lines and the lines of graphs' nodes, with real PyTorch and the real driver."""

import importlib.util
import json
import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import pytest
from harness import MS

pytestmark = pytest.mark.gpu

LINKS = Path(__file__).with_name("frameworks") / "pytorch_links.py"
CASES = LINKS.with_name("pytorch_origins.py")
GRAPHS = Path(__file__).with_name("graph_origins.cu")
PROGRAMS = {
    "links": ([], [LINKS]),
    "marks": ([], [CASES, "custom", "checkpoints", "captured"]),
    "cupti": (["--cupti"], [CASES, "captured"]),
    "compiled": (["--cupti"], [CASES, "compiled"]),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """All at once, since imports take most of their time."""
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    folder = tmp_path_factory.mktemp("origins")

    def record(name):
        flags, words = PROGRAMS[name]
        return harness.record(folder / name, sys.executable, *words, driver="gpu", flags=flags)

    with ThreadPoolExecutor() as pool:
        return dict(zip(PROGRAMS, pool.map(record, PROGRAMS), strict=True))


def line_in(script, site):
    return site["line"] if site and Path(site["file"] or "").name == script.name else None


def line(marker):
    return harness.line_of(CASES, f"# {marker}")


def test_a_transformers_backward_pass_agrees_with_the_profiler(runs, figure):
    """By the profiler's times, a kernel agrees as far as both count as many of it at a line
    and a forward operator."""
    run = runs["links"]
    theirs = defaultdict(list)
    for name, number, operator, ns in json.loads(run.stdout.splitlines()[-1]):
        if not name.startswith(("Memcpy", "Memset")):
            theirs[name.replace(" ", ""), number, operator].append(ns)
    ours = Counter()
    for row in run.json["kernels"]:
        if number := line_in(LINKS, row["origin"]):
            ours[row["name"].replace(" ", ""), number, row["origin_operator"]] += row["count"]
    agreed_ns = sum(sum(ns) * min(ours[key] / len(ns), 1) for key, ns in theirs.items())
    all_ns = sum(map(sum, theirs.values()))
    backward = [row for row in run.json["kernels"] if not row["site"]["python"]]
    placed_ns = sum(row["total_ns"] for row in backward if line_in(LINKS, row["origin"]))
    placed = placed_ns / sum(row["total_ns"] for row in backward)
    figure(
        f"{placed:.2%} of the backward kernels' time has a forward line, and "
        f"{agreed_ns / all_ns:.2%} agrees; {sum(map(len, theirs.values()))} kernels from "
        f"{len({number for _, number, _ in theirs if number})} lines"
    )
    assert placed >= 0.95
    assert agreed_ns / all_ns >= 0.95


def places(run, kernel, **fields):
    rows = (row for row in run.json["kernels"] if kernel in row["name"])
    rows = (row for row in rows if row["kind"] == "kernel" and fields.items() <= row.items())
    return {line_in(CASES, row["origin"]) for row in rows}


@pytest.mark.parametrize(
    ("kernel", "marker"),
    [
        ("erfc", "custom function"),
        ("tanh_backward", "reentrant"),
        ("sigmoid_backward", "not again entered"),
        ("softplus_backward", "library block"),
    ],
)
def test_custom_functions_and_checkpoints(runs, kernel, marker):
    assert places(runs["marks"], kernel) == {line(marker)}


@pytest.mark.parametrize(
    ("kernel", "marker"),
    [
        ("tanh_kernel", "reentrant"),
        ("sigmoid_kernel", "not again entered"),
        ("softplus_kernel", "library block"),
    ],
)
def test_only_the_second_forward_pass_of_a_checkpoint_has_an_origin(runs, kernel, marker):
    assert places(runs["marks"], kernel) == {None, line(marker)}


def test_a_captured_step_lists_its_lines(runs):
    causes = (cause for stall in runs["marks"].json["stalls"] for cause in stall["causes"])
    graph = next(cause for cause in causes if cause["kind"] == "graph")
    assert line_in(CASES, graph["site"]) == line("replay")
    nodes = [node for node in graph["nodes"] if "mish" in node["name"]]
    assert {(line_in(CASES, n["origin"]), n["origin_kind"], n["count"]) for n in nodes} == {
        (line(marker), kind, 1)
        for marker in ("second captured", "third captured")
        for kind in ("captured", "backward")
    }
    assert {node["origin_operator"] for node in nodes} == {"aten::mish"}


def test_cupti_times_a_captured_step_by_line(runs):
    for kernel in ("mish_kernel", "mish_backward"):
        found = places(runs["cupti"], kernel, in_graph=True, count=200)
        assert found == {line("second captured"), line("third captured")}


def test_a_compiled_regions_graphs_have_its_line(runs):
    for kernel in ("triton_poi_fused_cos", "neg_sin"):
        assert places(runs["compiled"], kernel, in_graph=True) == {line("compiled region")}


@pytest.mark.gpu_quick
def test_cupti_tells_apart_the_nodes_of_one_kernel(recorded):
    run = recorded("tests/gpu/graph_origins", ["--cupti"])
    found = {line_in(GRAPHS, row["origin"]): row["total_ns"] / MS for row in run.json["kernels"]}
    planted = {
        number: int(match[1])
        for number, text in enumerate(GRAPHS.read_text().splitlines(), 1)
        if (match := re.search(r"// (\d+) ms$", text))
    }
    assert found == pytest.approx(planted, rel=0.3)
