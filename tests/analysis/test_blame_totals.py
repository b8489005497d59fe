"""What the report makes of many calls: statistics, roll-ups, ranges, filters and hangs."""

import harness
import pytest
from harness import MS, US
from synthetic import CallFlag, Frame, Memory, Note, Process, ReturnFlag
from synthetic.reading import cause_of, exactly, note_ids, shares, stall_at
from synthetic.things import NativeFrame

OWN = 6 * US
WAIT = 50


def add_step(process, at, wait_ns, kernel="step", line=WAIT, **where):
    process.launch(kernel, at - 10 * US, ends=at + wait_ns - OWN, site=10, **where)
    process.copy(at, at + wait_ns, site=line, **where)


def steps_taking(durations_ns, period_ns=1000 * MS):
    process = Process()
    for number, wait_ns in enumerate(durations_ns, 1):
        add_step(process, number * period_ns, wait_ns)
    return process


def test_median_tail_and_worst_calls_show_a_spike(tmp_path):
    process = steps_taking([30 * MS if n % 40 == 20 else 2 * MS for n in range(200)])
    add_step(process, 500_000 * MS, 700 * MS, kernel="spike")
    stall = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert (stall["count"], stall["max_ns"]) == (201, 700 * MS)
    assert [stall["median_ns"], stall["p99_ns"]] == pytest.approx([2 * MS, 30 * MS], rel=0.05)
    worst = stall["worst"]
    assert [call["ns"] for call in worst[:2]] == [700 * MS, 30 * MS]
    assert (worst[0]["at_ns"], worst[0]["tid"]) == (500_000 * MS, process.pid)
    assert shares(worst[0]) == exactly({"spike": 700 * MS - OWN, "transfer": OWN})
    assert all(sum(shares(call).values()) == call["ns"] for call in worst)
    assert cause_of(stall, "step")["count"] == 200


@pytest.mark.parametrize(("first_ns", "differs"), [(400 * MS, True), (5 * MS + 100 * US, False)])
def test_a_first_call_stands_apart_only_if_it_differs(tmp_path, first_ns, differs):
    stall = stall_at(harness.report(steps_taking([first_ns] + [5 * MS] * 9).write(tmp_path)), WAIT)
    assert (stall["first"]["ns"], stall["first_differs"]) == (first_ns, differs)
    assert stall["later_median_ns"] == pytest.approx(5 * MS, rel=0.05)


def test_copies_are_totalled_by_memory_kind_without_their_waits(tmp_path):
    process = Process()
    process.launch("slow", 1 * MS, ends=50 * MS)
    process.copy(2 * MS, 53 * MS, size=16 << 20, site=WAIT)
    process.copy(60 * MS, 63 * MS, size=16 << 20, site=WAIT)
    process.copy(70 * MS, 70 * MS + 200 * US, size=4 << 20, destination=Memory.PINNED, site=WAIT)
    copies = stall_at(harness.report(process.write(tmp_path)), WAIT)["copies"]
    assert [(c["source"], c["destination"], c["count"], c["bytes"]) for c in copies] == [
        ("device", "pageable", 2, 32 << 20),
        ("device", "pinned", 1, 4 << 20),
    ]
    assert [c["own_ns"] for c in copies] == exactly([6 * MS, 200 * US])


def test_start_up_is_split_by_phase(tmp_path):
    process = Process()
    process.call("cuInit", 1 * MS, 101 * MS, site=1)
    process.call("cuDevicePrimaryCtxRetain", 200 * MS, 500 * MS, site=2)
    process.in_context("cuModuleLoadData", 600 * MS, 620 * MS, site=3)
    compiled = {"return_flags": ReturnFlag.COMPILED}
    process.in_context("cuModuleLoadData", 700 * MS, 1100 * MS, site=4, **compiled)
    process.in_context("cuLinkComplete", 1200 * MS, 1250 * MS, site=5)
    result = harness.report(process.write(tmp_path))
    assert [(phase["phase"], phase["ns"]) for phase in result["startup"]] == [
        ("JIT", 450 * MS),
        ("context", 300 * MS),
        ("driver", 100 * MS),
        ("module loading", 20 * MS),
    ]
    assert shares(stall_at(result, 2)) == {"startup": 300 * MS}


def test_a_module_load_behind_a_kernel_is_a_wait_and_then_start_up(tmp_path):
    process = Process()
    process.launch("slow", 1 * MS, ends=500 * MS)
    process.in_context("cuModuleLoadData", 10 * MS, 501 * MS, site=WAIT)
    load = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(load) == exactly({"slow": 490 * MS, "startup": 1 * MS})


def test_a_slow_first_launch_is_start_up(tmp_path):
    process = Process()
    process.launch("lazy", 1 * MS, 41 * MS, ends=42 * MS, flags=CallFlag.FIRST_LAUNCH, site=WAIT)
    assert shares(stall_at(harness.report(process.write(tmp_path)), WAIT))["startup"] > 39 * MS


def test_causes_roll_up_by_line_kernel_and_range(tmp_path):
    process = Process()
    process.launch("gemm", 1 * MS, ends=11 * MS, site=10, range="forward")
    process.launch("relu", 2 * MS, ends=13 * MS, site=10, range="forward")
    process.launch("gemm", 3 * MS, ends=17 * MS, site=11, range="backward", grid=(1, 1, 1))
    process.launch("gemm", 4 * MS, ends=25 * MS, site=11, range="backward", grid=(2, 1, 1))
    process.copy(10 * MS, 25 * MS + OWN, site=WAIT)
    stall = stall_at(harness.report(process.write(tmp_path)), WAIT)
    by_line = {rollup["site"]["line"]: rollup["ns"] for rollup in stall["by_line"]}
    by_kernel = {rollup["name"]: rollup["ns"] for rollup in stall["by_kernel"]}
    by_range = {rollup["range"]: rollup["ns"] for rollup in stall["by_range"]}
    assert by_line == exactly({11: 12 * MS, 10: 3 * MS})
    assert by_kernel == exactly({"gemm": 13 * MS, "relu": 2 * MS})
    assert by_range == exactly({"backward": 12 * MS, "forward": 3 * MS})
    assert [rollup["cause_count"] for rollup in stall["by_line"]] == [1, 2]
    varies = {
        c["site"]["line"]: c["geometry_varies"] for c in stall["causes"] if c["name"] == "gemm"
    }
    assert varies == {10: False, 11: True}


def test_the_site_is_the_users_line_and_via_is_the_library_function(tmp_path):
    process = Process()
    library = Frame("/env/lib/python3.12/site-packages/torch/functional.py", 900, "nonzero")
    process.copy(1 * MS, site=[library, Frame("/app/train.py", 88, "step"), Frame("/app/a.py", 3)])
    (stall,) = harness.report(process.write(tmp_path))["stalls"]
    assert harness.is_at(stall["site"], "train.py", 88)
    assert stall["via"].endswith("nonzero")


def test_threads_have_totals_of_their_own(tmp_path):
    process = Process()
    loader = process.thread("loader")
    add_step(process, 1 * MS, 10 * MS)
    add_step(process, 2 * MS, 30 * MS, thread=loader, stream=process.stream())
    result = harness.report(process.write(tmp_path))
    by_tid = {thread["tid"]: thread["total_ns"] for thread in stall_at(result, WAIT)["threads"]}
    assert by_tid == {process.pid: 10 * MS, loader.tid: 30 * MS}
    threads = {thread["name"]: thread for thread in result["processes"][0]["threads"]}
    assert (threads["python"]["main"], threads["loader"]["main"]) == (True, False)
    assert (threads["loader"]["calls"], threads["loader"]["total_ns"]) == (2, 30 * MS + 5 * US)
    assert threads["loader"]["by_kind_ns"]["kernel"] == exactly(30 * MS - OWN)


@pytest.fixture
def phases(tmp_path):
    """Steps that begin at 1, 2, 3 and 4 s, in a run of 5 s."""
    process = Process()
    for number, name in enumerate(["warm-up", "train/forward", "train/backward", None], 1):
        add_step(process, number * 1000 * MS, 2**number * MS, range=name)
    return process.write(tmp_path, end=5000 * MS)


def test_ranges_are_carried_by_stalls_and_launches(phases):
    result = harness.report(phases)
    stall = stall_at(result, WAIT)
    expected = {"warm-up": 2 * MS, "train/forward": 4 * MS, "train/backward": 8 * MS}
    assert {r["name"]: r["total_ns"] for r in stall["ranges"] if r["name"]} == expected
    assert {c["range"] for c in stall["causes"] if c["kind"] == "kernel"} == {*expected, None}
    totals = {r["name"]: r["total_ns"] - 5 * US for r in result["ranges"] if r["name"]}
    assert totals == expected


@pytest.mark.parametrize(
    ("flags", "total_ms", "covered_ms"),
    [
        ("--range train", 12, 1008.01),
        ("--range forward", 4, 4.01),
        ("--range train/backward", 8, 8.01),
        ("--from 1500ms", 28, 3500),
        ("--to 2500ms", 6, 2500),
        ("--from 2002ms --to 3002ms", 12, 1008),
        ("--from 4005ms --to 4006ms", 16, 16),
        ("--last 2500ms", 24, 2500),
    ],
)
def test_filters_keep_whole_calls(phases, flags, total_ms, covered_ms):
    result = harness.report(*flags.split(), phases)
    stall = stall_at(result, WAIT)
    assert stall["total_ns"] == total_ms * MS
    assert shares(stall)["step"] == exactly(total_ms * MS - stall["count"] * OWN)
    (process,) = result["processes"]
    assert (process["wall_ns"], process["covered_ns"]) == (5000 * MS, round(covered_ms * MS))
    assert ("span-widened" in note_ids(result, "hint")) == (covered_ms == total_ms)


def test_a_hang_names_the_operation_then_running(tmp_path):
    process = Process()
    process.launch("finished", 1 * MS, ends=20 * MS, site=9)
    process.launch("stuck", 2 * MS, site=10)
    process.launch("behind", 3 * MS, site=11)
    process.launch("beside", 4 * MS, stream=process.stream(), site=12)
    process.sync_stream(10 * MS, None, site=WAIT)
    process.call("cuMemAlloc", 1010 * MS, None, thread=process.thread(), site=51)
    process.heartbeat(9010 * MS)
    result = harness.report(process.write(tmp_path, end=None))
    wait, allocation = result["waiting"]
    assert (wait["call"], wait["site"]["line"]) == ("cuStreamSynchronize", WAIT)
    assert (wait["on"]["kind"], wait["on"]["name"]) == ("kernel", "stuck")
    assert (wait["for_ns"], wait["on"]["site"]["line"]) == (9000 * MS, 10)
    assert (allocation["for_ns"], allocation["on"]) == (8000 * MS, None)
    assert not result["processes"][0]["complete"]


@pytest.mark.parametrize(("kernel_ns", "starved"), [(20 * US, True), (1980 * US, False)])
def test_a_gpu_is_starved_if_it_idles_while_the_host_does_not_wait(tmp_path, kernel_ns, starved):
    process = Process()
    for at in range(2 * MS, 4000 * MS, 2 * MS):
        process.launch("step", at, ends=at + kernel_ns)
    assert harness.report(process.write(tmp_path))["gpu_starved"] == starved


@pytest.mark.parametrize(("package", "is_unseen"), [("jax_plugins", True), ("cupy", False)])
def test_jax_is_said_to_wait_out_of_sight_rather_than_hardly_at_all(tmp_path, package, is_unseen):
    process = Process()
    site = NativeFrame(f"/env/lib/site-packages/{package}/cuda/plugin.so", 0x1000)
    for at in range(2 * MS, 400 * MS, 2 * MS):
        process.launch("step", at, ends=at + 20 * US, site=site)
    result = harness.report(process.write(tmp_path))
    assert ("waits-unseen" in note_ids(result, "warning")) == is_unseen
    assert result["gpu_starved"] != is_unseen


def test_a_call_that_the_shim_could_not_hook_is_named(tmp_path):
    process = steps_taking([5 * MS])
    assert not note_ids(harness.report(process.write(tmp_path / "sound")), "warning")
    process.note(Note.PASSED_THROUGH, 1 * MS, text="cuFutureLaunch")
    notes = harness.report(process.write(tmp_path / "gap"))["notes"]
    assert any(
        note["id"] == "passed-through" and "cuFutureLaunch" in note["text"] for note in notes
    )
