"""The GPU's idle time goes to the line, and the kind of work, that kept its next launch away."""

from collections import Counter

import harness
import pytest
from synthetic import SCRIPT, BlockedOn, Frame, Process, SampleFlag
from synthetic.reading import note_ids, shares, stall_at
from synthetic.things import NativeFrame

US, MS = 1_000, 1_000_000
PACKAGES = "/env/lib/python3.12/site-packages/"
XLA = NativeFrame(PACKAGES + "jaxlib/_jax.so", 0x1000)
BUSY = SampleFlag.GPU_BUSY


def report_of(process, folder, **options):
    result = harness.report(process.write(folder, **options))
    idle_ns = sum(each["account"]["gpu_idle_ns"] for each in result["processes"])
    assert sum(line["total_ns"] for line in result["idle_by_line"]) == idle_ns
    for line in result["idle_by_line"]:
        assert sum(cause["ns"] for cause in line["causes"]) == line["total_ns"]
    return result


def idle_ms(result):
    """By line and kind, without crumbs."""
    totals = Counter()
    for line in result["idle_by_line"]:
        for cause in line["causes"]:
            totals[line["site"]["line"], cause["kind"]] += cause["ns"] / MS
    return {key: ms for key, ms in totals.items() if ms > 0.6}


def about(expected, ms=0.6):
    return pytest.approx(expected, abs=ms)


def one_gap(**options):
    """The GPU is idle from 20 ms to 120 ms."""
    process = Process(**options)
    process.launch("k", 0, ends=20 * MS, site=10)
    process.launch("k", 120 * MS, ends=130 * MS, site=55)
    return process


@pytest.mark.parametrize(
    ("kind", "look"),
    [
        ("compute", {}),
        ("sleep", {"blocked_on": BlockedOn.SLEEP}),
        ("io", {"blocked_on": BlockedOn.IO}),
        ("lock", {"blocked_on": BlockedOn.LOCK}),
        ("gil", {"holder": 77}),
        ("gc", {"flags": SampleFlag.COLLECTING}),
    ],
)
def test_each_kind_and_nothing_hidden_or_aside(tmp_path, kind, look):
    process = one_gap()
    process.sample(1 * MS, 20 * MS, site=20, flags=BUSY)
    process.sample(20 * MS, 120 * MS, site=30, **look)
    process.sample(20 * MS, 120 * MS, site=40, thread=process.thread())
    result = report_of(process, tmp_path)
    assert idle_ms(result) == about({(30, kind): 100})
    holder = result["idle_by_line"][0]["causes"][0]["site"]
    assert (holder and holder["line"]) == look.get("holder")


def test_a_thread_without_a_core_is_descheduled(tmp_path):
    process = one_gap()
    process.sample(20 * MS, 120 * MS, site=30, delayed=0.75)
    expected = {(30, "compute"): 25, (30, "descheduled"): 75}
    assert idle_ms(report_of(process, tmp_path)) == about(expected, 1)


def test_a_sample_after_a_pause_tells_of_the_core_for_all_that_pause(tmp_path):
    process = one_gap()
    process.sample(20 * MS, 30 * MS, site=30)
    process.sample(119 * MS + 500 * US, site=30, delayed=0.8)
    expected = {(30, "compute"): 28, (30, "descheduled"): 72}
    assert idle_ms(report_of(process, tmp_path)) == about(expected, 1)


def test_the_thread_that_ends_the_gap_is_to_blame(tmp_path):
    process = Process()
    other = process.thread()
    process.launch("k", 0, ends=20 * MS)
    process.call("cuMemAlloc", 90 * MS, 120 * MS, site=41, thread=other)
    process.launch("k", 120 * MS + US, ends=130 * MS, thread=other)
    process.sample(20 * MS, 120 * MS, site=30)
    process.sample(20 * MS, 90 * MS, site=40, thread=other)
    assert idle_ms(report_of(process, tmp_path)) == about({(40, "compute"): 70, (41, "driver"): 30})


def test_a_workers_gap_goes_to_the_thread_that_handed_it_the_work(tmp_path):
    process = Process()
    worker = process.thread()
    process.launch("k", 0, ends=20 * MS, site=10)
    process.sample(20 * MS, 60 * MS, site=30)
    process.sample(60 * MS, 120 * MS, site=31, blocked_on=BlockedOn.LOCK)
    process.sample(20 * MS, 60 * MS, site=XLA, thread=worker, blocked_on=BlockedOn.LOCK)
    process.sample(60 * MS, 120 * MS, site=XLA, thread=worker)
    process.launch("k", 120 * MS, ends=130 * MS, site=XLA, thread=worker)
    result = report_of(process, tmp_path)
    assert idle_ms(result) == about({(30, "compute"): 40, (31, "compute"): 60})


def test_without_a_stack_the_time_lies_between_two_calls(tmp_path):
    process = one_gap()
    process.sample(20 * MS, 120 * MS)
    line = report_of(process, tmp_path)["idle_by_line"][0]
    assert (line["after"]["line"], line["site"]["line"]) == (10, 55)
    assert [cause["kind"] for cause in line["causes"]] == ["compute"]


def test_tiny_gaps_are_shared_out_by_the_samples_that_hit_some(tmp_path):
    """They outlast the window, and one long pause between the same calls leaves them alone."""
    process, at = Process(), 0
    for step in range(34_000):
        process.launch("k", at, at + US, seen=(0, (at // MS + 2) * MS), site=10)
        if step % 100 == 0:
            process.sample(at + 20 * US, site=30 if step % 400 else 31)
        if step == 50:
            process.sample(at + MS, at + 300 * MS, site=32, flags=SampleFlag.COLLECTING)
            at += 300 * MS
        at += 43 * US
    expected = {(30, "compute"): 1020, (31, "compute"): 340, (32, "gc"): 300, (10, "driver"): 34}
    assert idle_ms(report_of(process, tmp_path)) == pytest.approx(expected, rel=0.03)


def test_each_phase_keeps_its_gaps_however_often_it_was_sampled(tmp_path):
    process, at = Process(), 0
    for line, one_in in [(30, 1), (31, 3)]:
        for step in range(300):
            process.launch("k", at, at + US, ends=at + 2 * US, site=10)
            if step % one_in == 0:
                process.sample(at + 2 * MS, site=line)
            at += 4 * MS
    expected = {(30, "compute"): 1200, (31, "compute"): 1200}
    assert idle_ms(report_of(process, tmp_path)) == pytest.approx(expected, rel=0.02)


def test_lines_add_up_over_ranks(tmp_path):
    for rank in range(2):
        process = one_gap(pid=100 + rank, rank=rank, world_size=2)
        process.sample(20 * MS, 120 * MS, site=30)
        result = report_of(process, tmp_path)
    assert idle_ms(result) == about({(30, "compute"): 200})
    assert (result["idle_by_line"][0]["process_count"], result["idle_by_line"][0]["gaps"]) == (2, 2)


def frames(*places):
    """Each is a line of SCRIPT, or a package's file and function."""
    return [
        Frame(SCRIPT, place) if isinstance(place, int) else Frame(PACKAGES + path, 1, function)
        for place in places
        for path, _, function in [str(place).partition(" ")]
    ]


LOADER = "torch/utils/data/dataloader.py _BaseDataLoaderIter.__next__"
IMPORTER = Frame("<frozen importlib._bootstrap>", 1, "_find_and_load")


@pytest.mark.parametrize(
    ("stack", "activity", "line", "outer"),
    [
        (frames(LOADER, 41), "data loading", 41, None),
        (frames(18, LOADER, 41), "data loading", 18, 41),
        (frames(LOADER, "transformers/trainer.py Trainer.train", 41), "data loading", 41, None),
        (frames("lightning/pytorch/loops/fetchers.py __next__", 41), "data loading", 41, None),
        ([IMPORTER, *frames("torch/_dynamo/convert_frame.py _compile", 41)], "compiling", 41, None),
        (frames(18, "torch/_dynamo/eval_frame.py compile_wrapper", 41), None, 18, None),
        (frames("jax/_src/compiler.py backend_compile", 41), "compiling", 41, None),
        ([IMPORTER, *frames(41)], "import", 41, None),
        ([*frames(18), IMPORTER, *frames(41)], None, 18, None),
        (frames("torch/serialization.py save", 41), "checkpoint", 41, None),
        ([NativeFrame("/usr/lib/libmpi.so.40", 0x10), *frames(41)], "communication", 41, None),
    ],
)
def test_activities(tmp_path, stack, activity, line, outer):
    process = one_gap()
    process.sample(20 * MS, 120 * MS, site=stack, every=20 * MS)
    found = report_of(process, tmp_path)["idle_by_line"][0]
    assert (found["activity"], found["site"]["line"]) == (activity, line)
    assert (found["outer"] and found["outer"]["line"]) == outer


def blocked_beside_a_kernel(site, until, blocked_on=BlockedOn.LOCK):
    process = Process()
    process.launch("slow", 0, ends=100 * MS, site=10)
    process.sample(2 * MS, min(until, 100 * MS), site=site, blocked_on=blocked_on, flags=BUSY)
    process.sample(100 * MS, until, site=site, blocked_on=blocked_on)
    process.sample(until, 150 * MS, site=12, flags=BUSY if until < 100 * MS else 0)
    process.launch("next", 150 * MS, ends=160 * MS, site=13)
    return process


@pytest.mark.parametrize("site", [11, (XLA, Frame(SCRIPT, 11))])
def test_a_wait_outside_cuda_is_a_stall(tmp_path, site):
    result = report_of(blocked_beside_a_kernel(site, 100 * MS + 600 * US), tmp_path)
    assert shares(stall_at(result, 11)) == {"slow": about(100 * MS, 10 * US)}
    assert idle_ms(result) == about({(12, "compute"): 50})
    assert "waits-unseen" not in note_ids(result, "warning")


@pytest.mark.parametrize(
    ("until", "blocked_on"),
    [(100 * MS, BlockedOn.SLEEP), (60 * MS, BlockedOn.LOCK), (130 * MS, BlockedOn.LOCK)],
)
def test_a_sleep_or_another_lock_is_no_stall(tmp_path, until, blocked_on):
    result = report_of(blocked_beside_a_kernel(11, until, blocked_on), tmp_path)
    assert 11 not in {stall["site"]["line"] for stall in result["stalls"]}


def test_waiting_for_another_threads_launches_is_no_stall(tmp_path):
    process = Process()
    worker = process.thread()
    process.launch("forward", 0, ends=MS, site=10)
    for at in range(MS, 50 * MS, MS):
        process.launch("backward", at, ends=at + 500 * US, site=20, thread=worker)
    process.sample(MS, 49 * MS, site=11, blocked_on=BlockedOn.LOCK, flags=BUSY)
    process.launch("update", 50 * MS, ends=51 * MS, site=12)
    assert 11 not in {stall["site"]["line"] for stall in report_of(process, tmp_path)["stalls"]}


@pytest.mark.parametrize(("site", "line"), [(30, 30), (None, 55)])
def test_a_program_killed_outside_cuda_is_reported_with_its_line(tmp_path, site, line):
    process = one_gap()
    process.sample(130 * MS, 2140 * MS, site=site, blocked_on=BlockedOn.IO, every=20 * MS)
    process.sample(130 * MS, 2140 * MS, site=40, thread=process.thread(), every=20 * MS)
    (away,) = report_of(process, tmp_path / "killed", end=None)["away"]
    assert (away["site"]["line"], away["kind"], away["is_last_call"]) == (line, "io", not site)
    assert away["for_ns"] == about(2000 * MS, MS)
    assert report_of(process, tmp_path / "exited")["away"] == []


@pytest.mark.slow
def test_waits_outside_cuda_are_whole_across_the_window(tmp_path):
    process, steps = Process(), 4000
    for at in range(0, steps * 10 * MS, 10 * MS):
        for index in range(13):
            process.launch("k", at + index * 10 * US, ends=at + (index + 1) * 600 * US, site=10)
        wait = {"site": (XLA, Frame(SCRIPT, 11)), "blocked_on": BlockedOn.LOCK, "flags": BUSY}
        process.sample(at + 2 * MS, at + 7800 * US, **wait)
        process.sample(at + 8 * MS, at + 10 * MS, site=12)
    result = report_of(process, tmp_path)
    assert shares(stall_at(result, 11)) == {"k": pytest.approx(steps * 7675 * US, rel=1e-5)}
    assert idle_ms(result)[12, "compute"] == pytest.approx(steps * 2.2, rel=0.01)


@pytest.mark.slow
def test_more_samples_than_are_kept_in_one_gap(tmp_path):
    process = Process()
    process.launch("k", 0, ends=MS)
    process.sample(MS, 100_000 * MS, site=30)
    process.sample(100_000 * MS, 450_000 * MS, site=31)
    process.launch("k", 450_000 * MS, ends=450_001 * MS)
    expected = {(30, "compute"): 100_000, (31, "compute"): 350_000}
    assert idle_ms(report_of(process, tmp_path)) == about(expected, 5)
