"""The page's table of the GPU's work, and origins in every format."""

import exported
import harness
import pytest
from harness import MS, US
from pages import HOSTILE, saved
from synthetic import SCRIPT, Frame, Process
from synthetic.things import Graph, Node

TORCH = "/env/lib/site-packages/torch/"
CALL = Frame(TORCH + "nn/modules/module.py", 5, "Module._call_impl")
ENGINE = (Frame(TORCH + "autograd/graph.py", 7, "run_backward"),)


def in_net(line, layer):
    return (
        Frame(TORCH + "nn/modules/layers.py", 9, f"{layer}.forward"),
        CALL,
        Frame(SCRIPT, line, "Net.forward"),
        CALL,
        Frame(SCRIPT, 40),
    )


def one_pass(folder):
    """Only the backward kernel, and then a graph, are waited for."""
    process = Process()
    process.launch("gemm", 10 * MS, ends=110 * MS, site=in_net(12, "Linear"))
    for index in range(5):
        process.launch(
            "norm", 20 * MS + index * 10 * US, ends=(120 + 10 * index) * MS, site=in_net(13, "Norm")
        )
    process.launch("gemm", 200 * MS, ends=500 * MS, site=ENGINE, forward=in_net(12, "Linear"))
    process.sync_stream(210 * MS, 500 * MS + 5 * US, site=50)
    nodes = (Node("k", (Frame(SCRIPT, 20),)),) * 2 + (Node(HOSTILE, (Frame(SCRIPT, 21),)),)
    process.graph(["k"], 600 * MS, ends=750 * MS, site=51, nodes=Graph(nodes))
    process.sync_stream(610 * MS, 750 * MS + 5 * US, site=52)
    return process.write(folder)


def table(page):
    rows = page.locator(".kernels tbody tr").all()
    return [
        [cell.removeprefix("≈ ") for cell in row.locator("th, td").all_text_contents()]
        for row in rows
    ]


def test_the_table_groups_and_sorts_all_the_gpu_s_work(show, tmp_path):
    page = show(one_pass(tmp_path / "rec"))
    assert table(page) == [
        ["gemm", "a.py:12", "400 ms", "66.7%", "2", "200 ms"],
        ["a graph (k)", "a.py:51", "150 ms", "25.0%", "1", "150 ms"],
        ["norm", "a.py:13", "50.0 ms", "8.3%", "5", "10.0 ms"],
    ]
    page.press(".kernels >> text=Launches", "Enter")
    assert [row[4] for row in table(page)] == ["5", "2", "1"]
    page.click("#kernels .choices >> text=Line")
    assert table(page)[0][:3] == ["a.py:12", "gemm", "400 ms"]
    page.click("#kernels .choices >> text=Module")
    assert [(row[0], row[2], row[4]) for row in table(page)] == [
        ("Net", "450 ms", "0 ns"),
        ("Linear", "400 ms", "400 ms"),
        ("Norm", "50.0 ms", "50.0 ms"),
    ]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.slow
def test_a_long_table_sorts_all_its_rows_and_counts_those_that_it_lacks(show, tmp_path):
    result = harness.report(one_pass(tmp_path / "rec"))
    result["kernel_summary"]["by_operator"] = [
        {"name": f"aten::op{number}", "count": number, "total_ns": 1000 - number}
        for number in range(1, 251)
    ]
    page = show(saved(tmp_path, result))
    page.click("#kernels .choices >> text=Operator")
    page.click(".kernels >> text=Launches")
    assert [row[0] for row in table(page)] == [f"aten::op{200 - index}" for index in range(10)]
    page.click("#kernels .more")
    assert page.locator(".kernels tbody tr").count() == 200
    assert "50 rows of the GPU's work" in page.inner_text("footer")


def test_a_stall_s_causes_have_their_origins_and_nodes(show, tmp_path):
    page = show(one_pass(tmp_path / "rec"))
    assert "kernel gemm in the backward pass of a.py:12" in page.inner_text("#stalls .open .ran")
    assert "in the backward pass of a.py:12" in page.inner_text("#stalls .causes")
    assert "of a.py:12, and launched 10.0 ms before the call" in page.inner_text("#stalls .plot")
    page.click("#stalls .opener >> text=a.py:52")
    page.click("text=The graph's nodes")
    rows = [row.locator("td").all_inner_texts() for row in page.locator(".nodes tr").all()]
    assert rows[0] == ["2 \u00d7", "k", "captured at a.py:20"]
    assert rows[1][2] == "captured at a.py:21"
    assert page.locator("img").count() == 0


def test_perfetto_and_folded_stacks_name_the_forward_line(tmp_path):
    folder = one_pass(tmp_path)
    made = [piece for piece in exported.trace(folder) if "origin" in piece.args]
    assert [
        (piece.category, piece.args["origin"], piece.args["origin_kind"]) for piece in made
    ] == [(category, f"{SCRIPT}:12", "backward") for category in ("kernel", "wait")]
    for way in ("wait", "launch"):
        stacks = exported.folded("--fold-by", way, folder)
        (stack,) = (stack for stack in stacks if stack[-1] == "gemm [kernel]")
        assert stack[-2] == f"Net.forward ({SCRIPT}:12) [backward]"
        assert round(stacks[stack] / MS) == 290
