"""The rules that name a hidden cause: round trips, late loads, locks, tuners, JITs and queues."""

import harness
import pytest
from harness import MS, US
from synthetic import SCRIPT, CallFlag, Frame, Memory, Process, ReturnFlag
from synthetic.layout import ContextFlag
from synthetic.reading import findings_of, only_finding, rules_of, text_of
from synthetic.things import Subject, in_package

MIB = 1 << 20
GPU, HOST = 0x7F00_0000_0000, 0x5500_0000_0000


def trips(host_ns=10 * US, back_from=HOST, back_to=GPU, between=None):
    """Each of 20 steps runs a kernel for 1 ms, and copies 16 MiB down and up for 2 ms each."""
    process, at = Process(), MS
    for _ in range(20):
        process.launch("k", at, ends=at + MS, site=5)
        down = process.copy(at + 10 * US, at + 3 * MS, size=16 * MIB, site=6)
        down.detail = down.detail._replace(source_address=GPU, destination_address=HOST)
        if between:
            process.launch(between, down.until + US, ends=down.until + 8 * US, site=8)
        at = down.until + host_ns
        sides = {"source": Memory.PAGEABLE, "destination": Memory.DEVICE}
        up = process.copy(at, at + 2 * MS, size=16 * MIB, ends=at + 2 * MS, site=7, **sides)
        up.detail = up.detail._replace(source_address=back_from, destination_address=back_to)
        at = up.until + 10 * US
    process.sync_stream(at)
    return process


def test_an_array_that_goes_straight_back_need_not_travel(tmp_path):
    finding = only_finding(trips(), tmp_path, "round-trip")
    assert finding["site"]["line"] == 6
    assert finding["saving_ns"] == pytest.approx(20 * 4 * MS, rel=0.02)
    assert "If the host does not change it" in finding["fix"]
    assert rules_of(trips(), tmp_path) == {"round-trip"}


def test_one_that_lands_elsewhere_is_copied_within_the_gpu(tmp_path):
    finding = only_finding(trips(back_to=GPU + 64 * MIB), tmp_path, "round-trip")
    assert "within the GPU" in finding["fix"]


@pytest.mark.parametrize(
    "options",
    [{"host_ns": MS}, {"back_from": HOST + 64 * MIB}, {"between": "uses_the_room"}],
    ids=["the host works on it", "another array", "parked"],
)
def test_near_misses_are_no_round_trips(tmp_path, options):
    rules = rules_of(trips(**options), tmp_path)
    assert ("round-trip" in rules, "pageable-copy" in rules) == (False, True)


def loaded_late(second_ends=500 * MS + 9 * US, site=11, context_flags=0, hangs=False):
    process = Process()
    process.primary.flags = context_flags
    first, second = ({"ends": None if hangs else ns} for ns in (500 * MS, second_ends))
    process.launch("await", MS, stream=process.stream(), site=10, **first)
    options = {"flags": CallFlag.FIRST_LAUNCH, "stream": process.stream(), "site": site}
    process.launch("release", 2 * MS, **options, **second)
    process.sync_context(3 * MS, None if hangs else 500 * MS + 14 * US, site=12)
    process.heartbeat(400 * MS)
    return process


def test_a_kernel_that_is_loaded_late_waits_for_all_earlier_work(tmp_path):
    finding = only_finding(loaded_late(), tmp_path, "lazy-loading")
    assert (finding["site"]["line"], finding["subject"]) == (11, "release")
    assert finding["stake_ns"] == pytest.approx(498 * MS, rel=1e-3)
    text = text_of(loaded_late(), tmp_path)
    assert text.startswith("Kernel release was loaded lazily at a.py:11, so it could not start")
    assert "CUDA_MODULE_LOADING=EAGER" in text
    assert "innocent" not in text
    assert "shared the GPU" not in text


def test_a_hang_behind_a_late_load_is_told_so(tmp_path):
    result = harness.report(loaded_late(hangs=True).write(tmp_path, end=None))
    assert [finding["rule"] for finding in result["findings"]] == ["lazy-loading"]
    assert result["waiting"][0]["on"]["name"] == "await"


@pytest.mark.parametrize(
    "options",
    [
        {"second_ends": 3 * MS},
        {"context_flags": ContextFlag.EAGER_LOADING},
        {"site": in_package("torch", "matmul", 11)},
    ],
    ids=["it got ahead", "eager", "a library's"],
)
def test_near_misses_are_not_lazy_loading(tmp_path, options):
    assert findings_of(loaded_late(**options), tmp_path, "lazy-loading") == []


def test_a_pageable_download_is_named_for_holding_up_another_thread(tmp_path):
    process = Process()
    theirs = {"stream": process.stream(), "thread": process.thread(), "site": 15}
    for at in range(MS, 500 * MS, 50 * MS):
        process.launch("k", at, ends=at + 45 * MS, site=20)
        process.copy(at + 10 * US, at + 45 * MS + 6 * US, site=in_package("torch", "tolist", 21))
        process.copy(at + 100 * US, at + 45 * MS + 20 * US, **theirs)
    finding = only_finding(process, tmp_path, "held-by-thread")
    assert (finding["site"]["line"], finding["leads"]) == (21, True)
    assert finding["stake_ns"] == pytest.approx(450 * MS, rel=0.01)
    assert "synchronize() before you read it" in finding["fix"]
    text = text_of(process, tmp_path)
    assert "at a.py:21 held up another thread's cuMemcpyDtoH at a.py:15" in text.splitlines()[0]
    assert "unexplained" not in text


def tuning(tuned_steps, steps=20):
    process, at = Process(), MS
    launcher = Frame("/env/site-packages/triton/runtime/autotuner.py", 2, "Autotuner.run")
    plain = launcher, Frame(SCRIPT, 7)
    timing = launcher._replace(function="Autotuner._bench"), *plain
    for step in range(steps):
        for _ in range(10 if step < tuned_steps else 0):
            process.launch("k", at, ends=at + MS, site=timing, grid=(1, 1, 1))
            process.sync_context(at + 10 * US, at + MS + 5 * US, site=timing)
            at += 2 * MS
        process.launch("k", at, ends=at + MS, site=plain)
        at += 30 * MS
    return process


def test_a_tuner_that_runs_in_every_step_is_named_with_its_setting(tmp_path):
    finding = only_finding(tuning(20), tmp_path, "autotune-in-loop")
    assert (finding["site"]["line"], finding["figures"]["tunings"]) == (7, 20)
    assert finding["saving_ns"] == pytest.approx(20 * 20 * MS, rel=0.01)
    assert "triton.autotune" in finding["fix"]
    assert rules_of(tuning(20), tmp_path) == {"autotune-in-loop"}


def test_tuning_at_the_start_gets_no_advice_at_all(tmp_path):
    assert rules_of(tuning(9, steps=40), tmp_path) == set()


def emptying(allocations, frees):
    """Each step allocates for 1 ms, runs 10 ms of work, and frees for 1 ms after it."""
    process, at = Process(), MS
    ones, empty = in_package("torch", "ones", 5), in_package("torch", "empty_cache", 7)
    for _ in range(40):
        for api in allocations:
            process.call(api, at, at + 500 * US, site=ones, detail=Subject(bytes=MIB))
            at += 500 * US + 3 * US
        process.launch("k", at, ends=at + 10 * MS, site=6)
        process.in_context(frees[0], at + 10 * US, at + 10 * MS + 500 * US, site=empty)
        at += 10 * MS + 503 * US
        at = process.in_context(frees[1], at, at + 500 * US, site=empty).until + 3 * US
    process.sync_context(at, site=9)
    return process


@pytest.mark.parametrize(
    ("allocations", "frees"),
    [
        (["cuMemAlloc"] * 2, ["cuMemFree"] * 2),
        (["cuMemCreate", "cuMemMap"], ["cuMemUnmap", "cuMemRelease"]),
    ],
)
def test_emptying_a_pool_costs_its_frees_and_the_allocations_after(tmp_path, allocations, frees):
    process = emptying(allocations, frees)
    finding = only_finding(process, tmp_path, "alloc-in-loop")
    assert finding["site"]["line"] == 7
    assert finding["saving_ns"] == pytest.approx(39 * 2 * MS, rel=0.03)
    text = text_of(process, tmp_path)
    assert "Drop that call" in text.split("help:")[1]
    assert "not this call" not in text


def test_memory_that_is_created_and_mapped_in_each_turn_is_an_allocation_loop(tmp_path):
    process = Process()
    apis = "cuMemCreate", "cuMemMap", "cuMemSetAccess", "cuMemUnmap", "cuMemRelease"
    for at in range(MS, 42 * MS, MS):
        for line, api in enumerate(apis, 1):
            process.in_context(api, at + line * 150 * US, at + (line * 150 + 100) * US, site=line)
    found = findings_of(process, tmp_path, "alloc-in-loop")
    savings = {finding["site"]["line"]: finding["saving_ns"] for finding in found}
    assert savings == pytest.approx({1: 40 * 200 * US, 2: 40 * 300 * US}, rel=0.01)


@pytest.mark.parametrize(
    ("flag", "fix"),
    [
        (ReturnFlag.JIT_CACHE_OFF, "Build it with nvcc -arch=sm_90, or unset CUDA_CACHE_DISABLE."),
        (ReturnFlag.JIT_CACHE_DENIED, "or set CUDA_CACHE_PATH to a writable folder"),
        (ReturnFlag.JIT_CACHE_SMALL, "or raise or unset CUDA_CACHE_MAXSIZE."),
        (ReturnFlag.JIT_FORCED, "help: To spare later runs that, unset CUDA_FORCE_PTX_JIT."),
    ],
)
def test_a_jit_that_no_cache_keeps_leads_the_report(tmp_path, flag, fix):
    process = Process()
    process.in_context("cuModuleLoadData", MS, 4001 * MS, return_flags=ReturnFlag.COMPILED | flag)
    process.copy(4100 * MS, 4100 * MS + 113 * US)
    text = text_of(process, tmp_path)
    assert text.startswith("The driver spent 4.00 s compiling PTX (JIT), and will at every start")
    assert fix in text
    assert "Saves about 4.00 s" in text


def test_a_librarys_own_jit_is_not_put_down_to_its_build(tmp_path):
    process = Process()
    flags = ReturnFlag.COMPILED | ReturnFlag.JIT_CACHE_DENIED
    site = in_package("torch", "matmul", 7)
    process.in_context("cuModuleLoadData", MS, 300 * MS, return_flags=flags, site=site)
    fix = only_finding(process, tmp_path, "slow-setup")["fix"]
    assert fix.startswith("To spare later runs that, set CUDA_CACHE_PATH")


def in_many_streams(streams, context_flags=0, blocks=1):
    """Kernels of 10 ms, of which only eight run at a time."""
    process = Process()
    process.primary.flags = context_flags
    for i in range(streams):
        ends = 2 * MS + (1 + i // 8) * 10 * MS + i * US
        at = MS + 900 * US + i * 3 * US
        process.launch(
            "k", at, at + 2 * US, ends=ends, stream=process.stream(), grid=(blocks, 1, 1)
        )
    process.sync_context(2 * MS + 50 * US, ends + 5 * US, site=9)
    return process


def test_kernels_that_stand_in_line_need_more_queues(tmp_path):
    finding = only_finding(in_many_streams(32), tmp_path, "slow-setup")
    assert finding["figures"]["queued_ns"] == pytest.approx(30 * MS, rel=0.01)
    assert text_of(in_many_streams(32), tmp_path).startswith(
        "Kernels stood in line for about 29.9 ms"
    )


@pytest.mark.parametrize(
    "arguments",
    [(8,), (32, ContextFlag.QUEUES_CHOSEN), (32, 0, 1000)],
    ids=["few streams", "already set", "the GPU is full"],
)
def test_near_misses_need_no_more_queues(tmp_path, arguments):
    assert findings_of(in_many_streams(*arguments), tmp_path, "slow-setup") == []
