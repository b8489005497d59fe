"""The perfetto and folded formats."""

import re
import sys
from collections import Counter
from pathlib import Path

import exported
import harness
import pytest
from harness import MS, US
from synthetic import SCRIPT, Frame, Process
from synthetic.programs import Program

FLAME_GRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
HOSTILE = 'a;b\n"c"\\ 12'


def one_wait(name="slow", **identity):
    process = Process(**identity)
    process.launch(name, at=1 * MS, ends=50 * MS, site=10, range="step/work")
    process.sync_stream(at=2 * MS, until=50 * MS + 2 * US, site=11, range="step/wait")
    return process


def of(slices, category):
    return [piece for piece in slices if piece.category == category]


def test_arrows_run_from_launch_to_kernel_to_wait(tmp_path):
    slices = exported.trace(one_wait().write(tmp_path))
    (launch, sync), (kernel,), (wait,) = (of(slices, name) for name in ("call", "kernel", "wait"))
    assert (launch.args["site"], launch.track) == (f"{SCRIPT}:10", "python (tid 100)")
    assert (sync.name, sync.start, sync.end) == ("cuStreamSynchronize", 2 * MS, 50 * MS + 2 * US)
    assert (kernel.name, kernel.track) == ("slow (inferred)", "stream 1 (GPU 0)")
    assert (kernel.args["timing"], kernel.args["grid"]) == ("inferred", "1024x1x1")
    assert kernel.end == wait.end == pytest.approx(50 * MS, abs=1)
    assert (kernel.sources, wait.sources) == ([launch], [kernel])
    assert (wait.name, wait.track) == ("wait for slow (inferred)", sync.track)
    assert [(piece.name, piece.start, piece.end) for piece in of(slices, "range")] == [
        ("step", launch.start, sync.end),
        ("work", launch.start, launch.end),
        ("wait", sync.start, sync.end),
    ]


def test_kernels_that_no_poll_told_apart_are_estimated(tmp_path):
    process = Process()
    process.launch("a", at=1 * MS, seen=(2 * MS, 50 * MS))
    process.launch("b", at=1500 * US, seen=(2 * MS, 50 * MS))
    process.sync_stream(at=2 * MS, until=50 * MS)
    kernels = of(exported.trace(process.write(tmp_path)), "kernel")
    assert [kernel.name for kernel in kernels] == ["a (estimated)", "b (estimated)"]


def test_cupti_gives_measured_times_and_graph_nodes(tmp_path):
    process = Process()
    process.use_cupti()
    graph = process.graph(["a", "b", "c"], at=1 * MS, ends=50 * MS)
    for name, start, end in ("a", 3, 20), ("b", 4, 30), ("c", 31, 50):
        process.activity(graph, start * MS, end * MS, name=name)
    process.sync_stream(at=2 * MS, until=50 * MS + 2 * US)
    slices = exported.trace(process.write(tmp_path))
    a, b, c = of(slices, "kernel")
    assert (b.name, b.start, b.end, b.args["timing"]) == ("b", 4 * MS, 30 * MS, "measured")
    assert a.track == c.track != b.track
    assert [(wait.name, wait.start, wait.sources) for wait in of(slices, "wait")[1:]] == [
        ("wait for b", 4 * MS, [b]),
        ("wait for c to start", 30 * MS, []),
        ("wait for c", 31 * MS, [c]),
    ]
    assert of(slices, "graph")[0].sources == of(slices, "call")[:1]


@pytest.mark.parametrize("flags", [("--range", "wait"), ("--from", "10ms"), ("--last", "5ms")])
def test_a_filter_keeps_its_calls_and_what_they_waited_for(tmp_path, flags):
    process = one_wait()
    process.launch("aside", at=500 * US, ends=900 * US, stream=process.stream())
    slices = exported.trace(*flags, process.write(tmp_path))
    (kernel,) = of(slices, "kernel")
    assert [call.name for call in of(slices, "call")] == ["cuStreamSynchronize"]
    assert (kernel.sources, of(slices, "wait")[0].sources) == ([], [kernel])
    assert not any("cuLaunchKernel" in stack for stack in exported.folded(*flags, tmp_path))


def test_each_host_keeps_its_own_clock(tmp_path):
    one_wait(rank=0, pid=101, start_ns=10**12 + 7 * MS).write(tmp_path)
    one_wait(rank=1).write(tmp_path)
    one_wait(rank=2, host="n2", start_ns=10**15).write(tmp_path)
    slices = exported.trace(tmp_path)
    assert {c.process: c.start for c in of(slices, "call") if c.name == "cuLaunchKernel"} == {
        "rank 0: python a.py (pid 101 on n1)": 8 * MS,
        "rank 1: python a.py (pid 100 on n1)": 1 * MS,
        "rank 2: python a.py (pid 100 on n2)": 1 * MS,
    }
    assert any("own clock" in note.name for note in of(slices, "note"))


def test_a_hang_is_drawn_to_the_last_record(tmp_path):
    process = Process()
    process.launch("endless", at=1 * MS)
    process.sync_stream(at=2 * MS, until=None)
    process.heartbeat(at=90 * MS)
    slices = exported.trace(process.write(tmp_path, end=None))
    assert [(s.name, s.end) for s in slices if s.args.get("unfinished")] == [
        ("endless (unfinished)", 90 * MS),
        ("cuStreamSynchronize", 90 * MS),
    ]
    warnings = [n["text"] for n in harness.report(tmp_path)["notes"] if n["level"] == "warning"]
    assert warnings and set(warnings) <= {note.name for note in of(slices, "note")}


def test_each_whole_stack_has_its_own_time(tmp_path):
    process = Process()
    for start, length, caller in (0, 10 * MS, "short"), (100 * MS, 30 * MS, "long"):
        outer = Frame(SCRIPT, 1, caller)
        process.launch(
            "k", at=start + MS, ends=start + 2 * MS + length, site=(Frame(SCRIPT, 10), outer)
        )
        until = start + 2 * MS + length + 2 * US
        process.sync_stream(at=start + 2 * MS, until=until, site=(Frame(SCRIPT, 11), outer))
    process.write(tmp_path)
    for way, inner in [
        ("wait", (f"main ({SCRIPT}:11)", "cuStreamSynchronize", "k [kernel]")),
        ("launch", (f"main ({SCRIPT}:10)", "k [kernel]")),
    ]:
        stacks = exported.folded("--fold-by", way, tmp_path)
        assert stacks[(f"short ({SCRIPT}:1)", *inner)] == pytest.approx(10 * MS, abs=1)
        assert stacks[(f"long ({SCRIPT}:1)", *inner)] == pytest.approx(30 * MS, abs=1)


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_add_up_to_the_json_report(tmp_path, seed):
    program = Program(seed, 400, lines=25)
    program.watch_coarsely((20 * US, 1000 * US)[seed % 2])
    arguments = (*(("--from", "1ms") if seed >= 6 else ()), program.process.write(tmp_path))
    expected = Counter()
    for stall in harness.report(*arguments)["stalls"]:
        expected.update(stall["by_kind_ns"])
    assert expected["kernel"]
    for way in "wait", "launch":
        by_kind = Counter()
        for stack, ns in exported.folded("--fold-by", way, *arguments).items():
            by_kind[re.search(r"\[(\w+)\]$", stack[-1])[1]] += ns
        assert by_kind == expected

    slices = exported.trace(*arguments)
    assert sum(call.end - call.start for call in of(slices, "call")) == expected.total()
    waits = of(slices, "wait")
    awaited = sum(expected[kind] for kind in ("kernel", "graph", "copy", "callback", "external"))
    assert sum(w.end - w.start for w in waits) == pytest.approx(awaited, abs=8 * len(waits))
    for wait in (wait for wait in waits if not wait.name.endswith(" to start")):
        assert [source.args["site"] for source in wait.sources] == [wait.args["launch_site"]]


def test_names_cannot_break_either_format(tmp_path):
    process = one_wait(HOSTILE, command=HOSTILE)
    process.sync_stream(at=60 * MS, site=Frame(HOSTILE, 1, HOSTILE), range=HOSTILE)
    stacks = exported.folded(process.write(tmp_path))
    assert {len(stack) for stack in stacks} == {3}
    assert max(stacks, key=stacks.get)[-1] == 'a,b?"c"\\ 12 [kernel]'
    assert of(exported.trace(tmp_path), "kernel")[0].args["name"] == HOSTILE


@pytest.mark.skipif(not FLAME_GRAPH.exists(), reason="needs libdevel-nytprof-perl")
def test_flamegraph_reads_every_line(tmp_path):
    text = exported.export("folded", one_wait(HOSTILE).write(tmp_path))
    done = harness.execute("perl", FLAME_GRAPH, "--countname", "ns", input=text)
    total_ns = sum(stall["total_ns"] for stall in harness.report(tmp_path)["stalls"])
    assert (done.returncode, done.stderr) == (0, "")
    assert f"all ({total_ns:,} ns" in done.stdout


@pytest.mark.parametrize("form", ["perfetto", "folded"])
def test_bad_input_leaves_the_output_alone(tmp_path, form):
    folder, empty, output = one_wait().write(tmp_path / "rec"), tmp_path / "empty", tmp_path / "out"
    empty.mkdir()
    output.write_text(saved := exported.export("json", folder))
    for arguments, complaint in [
        ((empty,), "holds no recording"),
        (("-o", output, empty), "holds no recording"),
        ((output,), "needs every call"),
        (("--fold-by", "line", folder), "--fold-by"),
        (("-o", "/dev/full", folder), "cannot write /dev/full"),
    ]:
        done = harness.execute(harness.STALLBLAME, "report", "--format", form, *arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert complaint in done.stderr
    assert output.read_text() == saved
    assert set(tmp_path.iterdir()) == {folder, empty, output}


def peak_kilobytes(folder, form):
    """Through a small parent, as a child's peak starts from its parent's size."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = harness.STALLBLAME, "report", "--format", form, "-o", "/dev/null", folder
    return int(harness.execute(sys.executable, "-c", parent, *words).stdout)


@pytest.mark.slow
@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_recording(tmp_path):
    for steps in 40_000, 160_000:
        process = Process()
        for at in range(MS, (steps + 1) * MS, MS):
            process.launch("k", at=at, ends=at + 500 * US)
            process.sync_stream(at=at + 10 * US, until=at + 502 * US)
        process.write(tmp_path / str(steps))
    for form in "perfetto", "folded":
        short, long = (peak_kilobytes(tmp_path / name, form) for name in ("40000", "160000"))
        assert long < short + 8000
