"""The rules about launches, loops and set-up, on synthetic recordings, and how they are printed."""

import harness
import pytest
from harness import MS, US
from synthetic import (
    BEFORE_CALL_NS,
    IN_CALL_NS,
    MARK_NS,
    SCRIPT,
    CallFlag,
    Frame,
    Process,
    ReturnFlag,
    StreamKind,
    before_call_ns,
)
from synthetic.layout import ProcessFlag
from synthetic.reading import findings_of, only_finding
from synthetic.things import Subject


def awaited_kernel(name="k", ns=50 * MS, process=None, **options):
    process = process or Process()
    process.launch(name, at=MS, ends=2 * MS + ns, **({"site": 10} | options))
    process.sync_stream(2 * MS, 2 * MS + ns + 5 * US, site=11)
    return process


def shaped(blocks, threads):
    return {"grid": (blocks, 1, 1), "block": (threads, 1, 1)}


@pytest.mark.parametrize(
    ("blocks", "threads", "evidence", "fix"),
    [
        (1024, 1, "1 of the 32 lanes", "128 or more threads"),
        (1024, 16, "16 of the 32 lanes", "128 or more threads"),
        (1, 1024, "1 of the GPU's 132 multiprocessors", "<<<528, 1024>>>"),
        (1, 1, "in each warp and 1 of the GPU's", "<<<528, 128>>>"),
    ],
)
def test_a_small_launch_gets_a_geometry_for_this_gpu(tmp_path, blocks, threads, evidence, fix):
    finding = only_finding(awaited_kernel(**shaped(blocks, threads)), tmp_path, "small-launch")
    assert evidence in finding["evidence"]
    assert fix in finding["fix"]
    assert (finding["site"]["line"], finding["subject"]) == (10, "k")


@pytest.mark.parametrize(
    "options",
    [
        shaped(1024, 17),
        shaped(66, 128),
        {"grid": (12, 12, 1), "block": (4, 4, 4)},
        shaped(1, 1) | {"ns": 40 * US},
        shaped(2, 512) | {"name": "ncclDevKernel_AllReduce"},
    ],
    ids=["most lanes", "half the GPU", "three dimensions", "brief", "a collective"],
)
def test_near_misses_are_not_small_launches(tmp_path, options):
    assert findings_of(awaited_kernel(**options), tmp_path, "small-launch") == []


@pytest.mark.parametrize("odd_step", [0, 20, 39])
def test_one_odd_launch_does_not_speak_for_its_kernel(tmp_path, odd_step):
    process = Process()
    for step in range(40):
        at = (step + 1) * 20 * MS
        blocks, ends = (2, at + 9 * MS) if step == odd_step else (4096, at + 5 * MS)
        process.launch("k", at, ends=ends, site=10, **shaped(blocks, 256))
        process.sync_stream(at + MS, ends + 5 * US, site=11)
    result = harness.report(process.write(tmp_path))
    kernel = result["stalls"][0]["causes"][0]
    assert (kernel["geometry"]["grid"], kernel["geometry_varies"]) == ([4096, 1, 1], True)
    assert "small-launch" not in {finding["rule"] for finding in result["findings"]}


def test_a_brief_kernel_that_was_once_held_up_is_not_a_small_launch(tmp_path):
    process = awaited_kernel(**shaped(1, 128))
    for at in range(60 * MS, 70 * MS, MS):
        process.launch("k", at, ends=at + 9 * US, site=10, **shaped(1, 128))
        process.sync_stream(at + 6 * US, at + 14 * US, site=11)
    assert findings_of(process, tmp_path, "small-launch") == []


def test_a_small_kernel_beside_another_leaves_nothing_idle(tmp_path):
    process = awaited_kernel(**shaped(4, 256))
    process.launch("other", at=500 * US, ends=60 * MS, stream=process.stream())
    assert findings_of(process, tmp_path, "small-launch") == []


@pytest.mark.parametrize(("flags", "count"), [(0, 0), (ReturnFlag.MAPPED_ARGUMENT, 1)])
def test_old_pointers_in_pytorchs_structs_are_not_believed(tmp_path, flags, count):
    site = Frame("/env/site-packages/torch/ops.py", 1, "add"), Frame(SCRIPT, 10)
    flags |= ReturnFlag.ARGUMENTS_READ
    process = awaited_kernel(site=site, return_flags=flags, pointed_kib=(1024, 0))
    assert len(findings_of(process, tmp_path, "zero-copy")) == count


def allocating(turns, allocate="cuMemAlloc", free="cuMemFree", ns=100 * US):
    process = Process()
    for turn in range(turns):
        at = (turn + 1) * MS
        process.call(allocate, at, at + ns, site=7, detail=Subject(bytes=4096))
        if free:
            process.in_context(free, at + 500 * US, at + 500 * US + ns, site=9)
    return process


def test_allocating_in_a_loop_costs_every_turn_but_one(tmp_path):
    finding = only_finding(allocating(101), tmp_path, "alloc-in-loop")
    assert (finding["site"]["line"], finding["saving_ns"]) == (7, 100 * 2 * (100 * US - IN_CALL_NS))
    assert "cuMemAllocAsync" in finding["fix"]


def test_a_pool_that_keeps_nothing_needs_a_release_threshold(tmp_path):
    process = allocating(100, "cuMemAllocAsync", "cuMemFreeAsync")
    assert "RELEASE_THRESHOLD" in only_finding(process, tmp_path, "alloc-in-loop")["fix"]


@pytest.mark.parametrize(
    "arguments",
    [(16,), (100, "cuMemAlloc", None), (1000, "cuMemAllocAsync", "cuMemFreeAsync", 3 * US)],
    ids=["few", "never freed", "a working pool"],
)
def test_near_misses_are_not_allocation_loops(tmp_path, arguments):
    assert findings_of(allocating(*arguments), tmp_path, "alloc-in-loop") == []


def asking(questions, ns):
    process = Process()
    for turn, question in enumerate(questions, 1):
        at = turn * MS
        process.call("cuDeviceGetAttribute", at, at + ns, detail=Subject(question))
    return process


def test_one_slow_question_need_be_asked_only_once(tmp_path):
    finding = only_finding(asking([13] * 101, 500 * US), tmp_path, "query-in-loop")
    assert finding["saving_ns"] == 100 * (500 * US - IN_CALL_NS)


@pytest.mark.parametrize(
    "arguments", [(range(100), 500 * US), ([13] * 3000, US)], ids=["different", "cheap"]
)
def test_near_misses_are_not_repeated_questions(tmp_path, arguments):
    assert findings_of(asking(*arguments), tmp_path, "query-in-loop") == []


def ask(process, at):
    process.call("cuDeviceGetAttribute", at, at + 4 * MS, site=7, detail=Subject(13))


def allocate(process, at):
    process.call("cuMemAllocAsync", at, at + 2 * MS, site=7, detail=Subject(bytes=4096))
    process.call("cuMemFreeAsync", at + 2 * MS, at + 4 * MS, site=8, detail=Subject())


def copy_aside(process, at):
    process.copy(at, at + 4 * MS, size=1 << 20, stream=process.stream(), site=7)


def beside_a_kernel(habit, kernel_ns, launches_more=False):
    """Each of 100 steps launches a kernel, spends 4 ms on its habit, and waits."""
    process, at = Process(), MS
    for _ in range(100):
        ends = at + 5 * US + kernel_ns
        process.launch("work", at, ends=ends, site=10)
        habit(process, at + 5 * US)
        at += 5 * US + 4 * MS
        if launches_more:
            ends = max(ends, at + 5 * US) + 3 * MS
            process.launch("more", at, ends=ends, site=11)
            at += 5 * US
        at = process.sync_stream(at, max(at, ends) + 5 * US, site=12).until
    return process


@pytest.mark.parametrize(
    ("habit", "rule"),
    [(ask, "query-in-loop"), (allocate, "alloc-in-loop"), (copy_aside, "pageable-copy")],
)
@pytest.mark.parametrize("launches_more", [False, True])
@pytest.mark.parametrize(("kernel_ns", "saved_ns"), [(US, 4 * MS), (3 * MS, MS), (9 * MS, 0)])
def test_host_time_saves_only_where_the_gpu_is_idle(
    tmp_path, habit, rule, launches_more, kernel_ns, saved_ns
):
    finding = only_finding(beside_a_kernel(habit, kernel_ns, launches_more), tmp_path, rule)
    for key in ("saving_ns", "saving_high_ns"):
        assert finding[key] == pytest.approx(100 * saved_ns, rel=0.03, abs=MS)
    assert ("The GPU is busy meanwhile" in finding["evidence"]) == (kernel_ns > MS)


def test_each_line_is_judged_by_what_runs_beside_it(tmp_path):
    process, at = Process(), MS
    for _ in range(100):
        for line in range(20, 30):
            process.call("cuDeviceGetAttribute", at, at + 50 * US, site=line, detail=Subject(13))
            at += 50 * US
        process.launch("work", at, ends=at + 9 * MS)
        ask(process, at + 5 * US)
        at = process.sync_stream(at + 5 * MS, at + 9 * MS + 5 * US, site=12).until
    found = findings_of(process, tmp_path, "query-in-loop")
    savings = {finding["site"]["line"]: finding["saving_ns"] for finding in found}
    assert savings == dict.fromkeys(range(20, 30), 99 * (50 * US - IN_CALL_NS)) | {7: 0}


@pytest.mark.parametrize("kind", [StreamKind.BLOCKING, StreamKind.NON_BLOCKING])
def test_the_legacy_stream_puts_only_blocking_streams_in_a_row(tmp_path, kind):
    process = Process()
    process.launch("first", at=MS, ends=20 * MS, stream=process.stream(kind))
    process.launch("between", at=2 * MS, ends=30 * MS, site=7)
    process.launch("second", at=3 * MS, ends=50 * MS, stream=process.stream(kind))
    process.sync_context(4 * MS, 50 * MS + 5 * US)
    found = findings_of(process, tmp_path, "legacy-stream")
    seen = [(f["site"]["line"], f["hint"], "a stream of its own" in f["fix"]) for f in found]
    assert seen == ([(7, False, True)] if kind is StreamKind.BLOCKING else [])


def test_legacy_work_after_the_streams_are_done_holds_nothing_up(tmp_path):
    process = Process()
    process.launch("first", at=MS, ends=20 * MS, stream=process.stream(StreamKind.BLOCKING))
    process.copy(21 * MS)
    assert findings_of(process, tmp_path, "legacy-stream") == []


def launching(count, period_ns, kernel_ns, site=7, launch_ns=5 * US):
    process = Process()
    ends = 0
    for i in range(count):
        at = MS + i * period_ns
        ends = max(ends, at + launch_ns) + kernel_ns
        process.launch("tiny", at, at + launch_ns, ends=ends, site=site)
    process.sync_stream(MS + count * period_ns, max(ends, MS + count * period_ns) + 5 * US)
    return process


def test_kernels_shorter_than_their_launches_want_a_graph(tmp_path):
    finding = only_finding(launching(2000, 10 * US, 2 * US), tmp_path, "launch-bound")
    gap_ns = 5 * US - MARK_NS
    each_ns = 10 * US - (before_call_ns(gap_ns) + IN_CALL_NS + MARK_NS) - 2 * US
    assert finding["saving_ns"] == pytest.approx(2000 * each_ns, rel=0.01)
    assert finding["saving_low_ns"] == finding["saving_ns"]
    assert "graph" in finding["fix"]


def test_a_graphs_saving_leaves_out_more_overhead_on_a_slow_host(tmp_path):
    process = launching(8000, 25 * US, 2 * US, launch_ns=10 * US)
    each_ns = 25 * US - (2 * (BEFORE_CALL_NS + MARK_NS) + IN_CALL_NS) - 2 * US
    finding = only_finding(process, tmp_path, "launch-bound")
    assert finding["saving_ns"] == pytest.approx(8000 * each_ns, rel=0.01)


def test_launch_bound_is_the_same_with_and_without_a_range(tmp_path):
    process = launching(1000, 10 * US, 2 * US)
    process.push("steps", MS - US, 20 * MS)
    process.launch("large", 30 * MS, ends=900 * MS)
    process.sync_stream(31 * MS, 900 * MS + 5 * US)
    folder = process.write(tmp_path)
    whole, part = (
        [
            f["saving_ns"]
            for f in harness.report(*flags, folder)["findings"]
            if f["site"]["line"] == 7
        ]
        for flags in ([], ["--range", "steps"])
    )
    assert whole == part != []


@pytest.mark.parametrize(
    ("file", "fix"),
    [
        ("torch/nn/modules/linear.py", 'mode="reduce-overhead"'),
        ("transformers/generation/utils.py", 'cache_implementation="static"'),
        ("jax/_src/dispatch.py", "jax.jit"),
    ],
)
def test_launch_bound_knows_the_frameworks_own_remedy(tmp_path, file, fix):
    site = Frame(f"/env/site-packages/{file}", 1, "run"), Frame(SCRIPT, 7)
    finding = only_finding(launching(600, 30 * US, 2 * US, site), tmp_path, "launch-bound")
    assert fix in finding["fix"]


@pytest.mark.parametrize(
    "arguments",
    [(2000, 10 * US, 12 * US), (2000, MS, 2 * US), (499, 10 * US, 2 * US)],
    ids=["the GPU is the limit", "the host has other work", "few"],
)
def test_near_misses_are_not_launch_bound(tmp_path, arguments):
    assert findings_of(launching(*arguments), tmp_path, "launch-bound") == []


@pytest.mark.parametrize(("flags", "count"), [(ProcessFlag.LAUNCH_BLOCKING, 1), (0, 0)])
def test_launch_blocking_is_named(tmp_path, flags, count):
    process = Process(flags=flags)
    process.launch("k", at=MS, until=50 * MS, ends=49 * MS)
    found = findings_of(process, tmp_path, "slow-setup")
    assert ["CUDA_LAUNCH_BLOCKING" in finding["fix"] for finding in found] == [True] * count


@pytest.mark.parametrize(
    ("image", "compiled", "fixes"),
    [
        ((1 << 7, 75), True, ["Build it with nvcc -arch=sm_90."]),
        ((1 << 7, 75), False, []),
        ((0, 0), True, []),
        ((1 << 7 | 1 << 9, 90), True, []),
    ],
    ids=["built for another GPU", "cached", "PTX on purpose", "built for this GPU"],
)
def test_jit_is_a_finding_only_for_want_of_this_architecture(tmp_path, image, compiled, fixes):
    process = Process()
    flags = ReturnFlag.IMAGE_READ | (ReturnFlag.COMPILED if compiled else 0)
    process.in_context("cuModuleLoadData", MS, 80 * MS, return_flags=flags, image=image)
    assert [finding["fix"] for finding in findings_of(process, tmp_path, "slow-setup")] == fixes


def test_creating_a_context_is_not_all_taken_for_the_jit_inside_it(tmp_path):
    process = Process()
    read = {"return_flags": ReturnFlag.IMAGE_READ, "image": (1 << 7, 75)}
    process.in_context("cuModuleLoadData", MS, 2 * MS, **read)
    process.call("cuDevicePrimaryCtxRetain", 2 * MS, 302 * MS, return_flags=ReturnFlag.COMPILED)
    (finding,) = findings_of(process, tmp_path, "slow-setup")
    assert finding["evidence"].startswith("The driver compiled PTX for up to 300 ms, ")


@pytest.mark.parametrize(("ns", "count"), [(50 * MS, 1), (20 * US, 0)])
def test_debug_code_matters_where_it_is_blamed(tmp_path, ns, count):
    process = awaited_kernel(ns=ns, flags=CallFlag.DEBUG_CODE)
    assert len(findings_of(process, tmp_path, "slow-setup")) == count


def findings_with_gpu_processes(folder, at, pids):
    (process, *_) = harness.report(folder)["processes"]
    fields = process["host"], 10**12 + at, process["devices"][0]["uuid"], len(pids), *pids
    lines = [" ".join(map(str, fields)), "not a sample", "n1 5 GPU-cut 3 1"]
    (folder / "gpu-processes.txt").write_text("\n".join(lines))
    found = harness.report(folder)["findings"]
    return [f["figures"]["other_processes"] for f in found if f["rule"] == "shared-gpu"]


def test_processes_on_the_gpu_beyond_the_recordings_own_are_strangers(tmp_path):
    for pid in 100, 101:
        awaited_kernel(process=Process(pid=pid, gpu="one")).write(tmp_path)
    assert findings_with_gpu_processes(tmp_path, 20 * MS, [7001, 7002]) == []
    assert findings_with_gpu_processes(tmp_path, 20 * MS, [7001, 7002, 7003]) == [1]
    assert findings_with_gpu_processes(tmp_path, 60_000 * MS, [7001, 7002, 7003]) == []


def helps(folder, *flags):
    text = harness.execute(harness.STALLBLAME, "report", *flags, folder).stdout
    return text, [line for line in text.splitlines() if line.startswith("help")]


def test_the_text_ranks_by_saving_and_leaves_small_findings_out(tmp_path):
    process = allocating(200, ns=400 * US)
    for turn in range(100):
        at = (300 + 2 * turn) * MS
        process.call("cuMemGetInfo", at, at + 500 * US, site=20)
        process.call("cuDeviceGetAttribute", at + MS, at + MS + 20 * US, site=21)
    text, lines = helps(process.write(tmp_path))
    assert [line.split()[1] for line in lines] == ["cuMemAlloc", "cuMemGetInfo"]
    assert "Saves about 159 ms." in " ".join(text.split())
    assert "1 finding" in text
    assert len(helps(tmp_path, "--all")[1]) == 3


def test_many_findings_still_fit_one_screen(tmp_path):
    process = Process()
    for turn in range(12):
        at = (1 + 60 * turn) * MS
        process.launch(f"k{turn}", at, ends=at + 50 * MS, site=10 + turn, **shaped(1, 1))
        process.copy(at + MS, at + 50 * MS + 6 * US, site=40 + turn)
    text, lines = helps(process.write(tmp_path))
    assert lines
    assert len(text.splitlines()) <= 24
