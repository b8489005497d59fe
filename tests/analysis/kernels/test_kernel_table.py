"""The table of kernels has exact sums by kernel, line and module, under every filter."""

import json

import harness
import pytest
import retention
from synthetic import SCRIPT, ActivityKind, Frame, Process

US, MS = 1_000, 1_000_000
PACKAGES = "/env/lib/python3.12/site-packages"


def in_modules(*classes):
    """The stack of the innermost one's forward(), under line 1 of the script."""
    frames = [Frame(SCRIPT, 1)]
    for line, name in enumerate(classes, start=20):
        frames += [
            Frame(f"{PACKAGES}/torch/nn/modules/module.py", 1790, "Module._call_impl"),
            Frame(f"{PACKAGES}/lib/wrap.py", 5, "checked.<locals>.wrapper"),
            Frame(SCRIPT, line, f"{name}.forward"),
        ]
    return frames[::-1]


def traced(runs, **options):
    """Each run is a kernel's name, its milliseconds, and keywords of its launch."""
    process, at = Process(**options), 0
    process.use_cupti()
    for name, ms, launch in runs:
        call = process.launch(name, at, ends=at + (ms + 1) * MS, **launch)
        process.activity(call, at + 10 * US, at + 10 * US + ms * MS)
        at += 20 * MS
    return process


RUNS = [
    ("a", 5, {"site": 10, "range": "one"}),
    ("a", 7, {"site": 10, "range": "two"}),
    ("a", 3, {"site": 11, "range": "two"}),
    ("b", 8, {"site": 11}),
]


def rows(result):
    return [
        (row["name"], row["site"]["line"], row["count"], row["total_ns"] / MS)
        for row in result["kernels"]
    ]


def groups(result, by):
    return [
        (group["site"]["line"] if by == "line" else group["name"], group["total_ns"] / MS)
        for group in result["kernel_summary"][f"by_{by}"]
    ]


def text(*arguments):
    done = harness.execute(harness.STALLBLAME, "report", "--kernels", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_by_kernel_and_line_with_no_wait_at_all(tmp_path):
    result = harness.report(traced(RUNS).write(tmp_path))
    assert rows(result) == [("a", 10, 2, 12), ("b", 11, 1, 8), ("a", 11, 1, 3)]
    assert groups(result, "kernel") == [("a", 15), ("b", 8)]
    assert groups(result, "line") == [(10, 12), (11, 11)]
    assert groups(result, "module") == groups(result, "operator") == []
    assert not any(row["estimated"] or row["origin"] for row in result["kernels"])


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("--range two", [("a", 10, 1, 7), ("a", 11, 1, 3)]),
        ("--from 30ms", [("b", 11, 1, 8), ("a", 11, 1, 3)]),
        ("--to 10ms", [("a", 10, 1, 5)]),
    ],
)
def test_filters_choose_by_the_launch(tmp_path, flags, wanted):
    assert rows(harness.report(traced(RUNS).write(tmp_path), *flags.split())) == wanted


def test_ranks_are_summed(tmp_path):
    for rank in range(3):
        traced(RUNS[rank:], pid=rank + 1, rank=rank, world_size=3).write(tmp_path)
    assert rows(harness.report(tmp_path)) == [("b", 11, 3, 24), ("a", 10, 3, 19), ("a", 11, 3, 9)]


def test_a_long_jobs_summary_has_the_kernels_of_the_detail_that_was_dropped(tmp_path):
    process = traced(RUNS * 300)
    process.write(tmp_path / "source", segment_bytes=retention.TINY_SEGMENT_BYTES)
    run = retention.feed(tmp_path / "source", tmp_path / "recording")
    assert not list(run.folder.glob("*.000000.*"))
    assert rows(run.json) == [("a", 10, 600, 3600), ("b", 11, 300, 2400), ("a", 11, 300, 900)]
    assert text(run.folder) == text(tmp_path / "source")


def test_copies_are_apart_and_failed_launches_are_nothing(tmp_path):
    process = traced(RUNS[:1])
    process.activity(process.memset(30 * MS, ends=33 * MS), 31 * MS, 33 * MS)
    process.launch("refused", 40 * MS, result=1)
    result = harness.report(process.write(tmp_path))
    assert rows(result) == [("a", 10, 1, 5)]
    assert result["kernel_summary"]["copies_ns"] == 2 * MS


def test_a_graph_is_one_row_by_marks_and_its_nodes_are_rows_with_cupti(tmp_path):
    process = Process()
    process.use_cupti()
    call = process.graph(["a", "b"], 0, ends=10 * MS, site=10)
    for name, start, end in ("a", 1, 3), ("b", 3, 8), ("a", 8, 9):
        process.activity(call, start * MS, end * MS, name=name)
    process.activity(call, 9 * MS, 10 * MS, kind=ActivityKind.COPY, size=4)
    result = harness.report(process.write(tmp_path))
    assert rows(result) == [("b", 10, 1, 5), ("a", 10, 2, 3)]
    assert all(row["in_graph"] for row in result["kernels"])
    (graph,) = harness.report(tmp_path, "--source", "marks")["kernels"]
    assert (graph["kind"], graph["name"], graph["estimated"]) == ("graph", "a; b", True)
    assert graph["total_ns"] == pytest.approx(10 * MS, abs=20 * US)


def test_a_module_takes_in_those_within_it_once(tmp_path):
    runs = [
        ("gemm", 8, {"site": in_modules("Net", "Sequential", "Sequential", "Linear")}),
        ("gemm", 1, {"site": in_modules("Net", "main.<locals>.Head")}),
        ("add", 2, {"site": in_modules("Net")}),
        ("adam", 4, {"site": [Frame(SCRIPT, 5, "Function.forward"), Frame(SCRIPT, 2)]}),
    ]
    result = harness.report(traced(runs).write(tmp_path))
    assert [
        (group["name"], group["total_ns"] / MS, group["self_ns"] / MS)
        for group in result["kernel_summary"]["by_module"]
    ] == [("Net", 11, 2), ("Sequential", 8, 0), ("Linear", 8, 8), ("Head", 1, 1)]
    assert [row["module"] for row in result["kernels"]] == ["Linear", None, "Net", "Head"]


def test_a_backward_kernel_belongs_to_its_forward_line_and_module(tmp_path):
    forward = in_modules("Net", "Linear")
    runs = [("gemm", 2, {"site": forward}), ("gemm", 5, {"site": 30, "forward": tuple(forward)})]
    result = harness.report(traced(runs).write(tmp_path))
    backward = result["kernels"][0]
    assert (backward["site"]["line"], backward["origin"]["line"]) == (30, 21)
    assert backward["module"] == "Linear"
    assert groups(result, "line") == [(21, 7)]


def test_flax_modules_outside_jit(tmp_path):
    caller = Frame(f"{PACKAGES}/flax/linen/module.py", 1200, "Module._call_wrapped_method")
    dense = Frame(f"{PACKAGES}/flax/linen/linear.py", 280, "Dense.__call__")
    stack = [dense, caller, Frame(SCRIPT, 9, "Net.__call__"), caller, Frame(SCRIPT, 1)]
    result = harness.report(traced([("gemm", 3, {"site": stack})]).write(tmp_path))
    assert groups(result, "module") == [("Net", 3), ("Dense", 3)]


def test_the_lists_are_bounded_and_the_sums_are_not(tmp_path):
    runs = [(f"k{number}", 1, {"site": number % 400 + 1}) for number in range(1200)]
    result = harness.report(traced(runs).write(tmp_path))
    summary = result["kernel_summary"]
    assert (len(result["kernels"]), summary["unlisted_ns"]) == (1000, 200 * MS)
    assert (summary["count"], summary["total_ns"]) == (1200, 1200 * MS)
    assert [ms for _, ms in groups(result, "line")] == [3] * 300
    assert len(text(tmp_path).splitlines()) <= 40


def test_the_text_from_a_recording_and_from_its_saved_report(tmp_path):
    folder = traced(RUNS).write(tmp_path / "recording")
    assert text(folder).splitlines() == [
        "4 kernels ran for 23.0 ms; 65% of that was a.",
        "",
        "     time  share       runs      mean  by kernel",
        "  15.0 ms    65%          3   5.00 ms  a  a.py:10",
        "  8.00 ms    35%          1   8.00 ms  b  a.py:11",
        "",
        "     time  share       runs      mean  by line",
        "  12.0 ms    52%          2   6.00 ms  a.py:10, chiefly a",
        "  11.0 ms    48%          2   5.50 ms  a.py:11, chiefly b",
    ]
    result = harness.report(folder)
    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(result))
    assert text(saved) == text(folder)
    assert "by kernel" not in text(folder, "--group-by", "line")
    assert text(folder, "--from", "68ms").startswith("No kernel ran")
    del result["kernels"], result["kernel_summary"]
    saved.write_text(json.dumps(result))
    assert "no table of kernels" in text(saved)


def test_the_text_marks_an_estimate_and_says_what_to_do(tmp_path):
    process = Process()
    process.launch("k", 0, seen=(MS, 3 * MS))
    report = text(process.write(tmp_path))
    assert " ~" in report.splitlines()[3]
    assert "--cupti" in report
