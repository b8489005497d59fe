"""Advice keeps a program's results, can work, and is about what the user wrote."""

import harness
import pytest
from harness import MS, US
from synthetic import SCRIPT, Frame, Memory, Process, ReturnFlag, StreamKind
from synthetic.layout import ContextFlag, ProcessFlag
from synthetic.reading import findings_of, only_finding, rules_of, text_of
from synthetic.things import Subject, in_package

MIB = 1 << 20
UP = {"source": Memory.PAGEABLE, "destination": Memory.DEVICE}


def large_copies(site, waits=True, count=20, **options):
    """As a framework makes them: an async copy, and a synchronization if it is meant to block."""
    process = Process()
    for at in range(MS, (1 + 10 * count) * MS, 10 * MS):
        until = at + 8 * MS
        ends = {"ends": until} if options.get("source") else {}
        process.copy(at, until, size=32 * MIB, synchronous=False, site=site, **ends, **options)
        if waits:
            process.sync_stream(until + US, site=site)
    return process


@pytest.mark.parametrize(
    ("package", "function", "options", "fix"),
    [
        ("torch", "Tensor.cpu", {}, 'device="cpu", pin_memory=True).copy_(t)'),
        ("torch", "Tensor.to", UP, "make it with pin_memory=True"),
        ("cupy", "asnumpy", {}, "a.get(out=cupyx.empty_like_pinned(a))"),
    ],
)
def test_a_blocking_copy_stays_blocking(tmp_path, package, function, options, fix):
    process = large_copies(in_package(package, function, 7), **options)
    finding = only_finding(process, tmp_path, "pageable-copy")
    assert fix in finding["fix"]
    assert "non_blocking" not in finding["fix"]


@pytest.mark.parametrize(("options", "danger"), [({}, "reads"), (UP, "overwrites")])
@pytest.mark.parametrize("site", [7, in_package("torch", "Tensor.to", 7)])
def test_a_copy_that_pinning_makes_asynchronous_gets_its_wait(tmp_path, site, options, danger):
    finding = only_finding(large_copies(site, waits=False, **options), tmp_path, "pageable-copy")
    assert f"wait for it before the host {danger}" in finding["fix"]


@pytest.mark.parametrize("function", ["save", "load", "Module.cuda"])
def test_a_librarys_own_copies_are_not_the_users_to_pin(tmp_path, function):
    assert rules_of(large_copies(in_package("torch", function, 7)), tmp_path) == set()


def test_one_copy_of_a_buffer_is_promised_nothing(tmp_path):
    process = large_copies(7, count=1)
    process.copy(50 * MS, 58 * MS, size=32 * MIB, ends=58 * MS, site=9, **UP)
    assert rules_of(process, tmp_path) == set()


def test_a_mapped_files_time_is_not_put_on_pageable_memory(tmp_path):
    process = large_copies(7, waits=False, return_flags=ReturnFlag.MAPPED_FILE, **UP)
    for call in process.calls:
        call.detail = call.detail._replace(bytes=8 * MIB)
    assert "the pace of the disk" in text_of(process, tmp_path).splitlines()[0]
    assert rules_of(process, tmp_path) == set()


def by_turns(site, then=None, copies=True):
    """The host and the GPU work by turns, so the wait at `site` leaves the GPU idle."""
    process = Process()
    for at in range(MS, 200 * MS, 10 * MS):
        process.launch("k", at, ends=at + 5 * MS, site=5)
        if copies:
            process.copy(at + 10 * US, at + 5 * MS + 6 * US, site=site)
        else:
            process.sync_stream(at + 10 * US, at + 5 * MS + 5 * US, site=site)
        if then:
            process.call(then, at + 5 * MS + 20 * US, site=8, detail=Subject())
    return process


@pytest.mark.parametrize(
    ("function", "fix"),
    [
        ("Tensor.item", "t.detach().clone()"),
        ("Tensor.is_nonzero", "If the host can do without the value"),
        ("Tensor.__getitem__", "torch.where"),
        ("Tensor.nonzero", "torch.where"),
        ("Tensor.repeat_interleave", "output_size"),
        ("GradScaler.step", "fused=True"),
        ("Normal.__init__", "validate_args=False"),
        ("save", None),
        ("Module.__call__", None),
    ],
)
def test_a_librarys_wait_gets_its_known_remedy_or_nothing(tmp_path, function, fix):
    found = findings_of(by_turns(in_package("torch", function, 7)), tmp_path, "avoidable-sync")
    assert [fix in finding["fix"] for finding in found] == ([True] if fix else [])


@pytest.mark.parametrize(("then", "count"), [(None, 1), ("cuEventElapsedTime", 0)])
def test_a_wait_that_a_timer_needs_is_no_saving(tmp_path, then, count):
    assert len(findings_of(by_turns(7, then, copies=False), tmp_path, "avoidable-sync")) == count


def test_a_fix_at_a_call_comes_before_the_news_that_it_only_waits(tmp_path):
    process = Process()
    for at in range(MS, 200 * MS, 10 * MS):
        process.launch("k", at, ends=at + 9 * MS, site=5)
        process.copy(at + 10 * US, at + 9 * MS + 6 * US, site=7)
    text = text_of(process, tmp_path)
    assert "not this call" not in text
    assert text.index("stood idle") < text.index("a wait for kernel k", text.index("help:"))


def awaited(name="k", site=10, process=None, **options):
    process = process or Process()
    process.launch(name, MS, ends=52 * MS, site=site, **options)
    process.sync_stream(2 * MS, 52 * MS + 5 * US, site=11)
    return process


@pytest.mark.parametrize(
    ("name", "site", "count"),
    [
        ("k", 10, 1),
        ("k", in_package("cupy", "RawKernel.__call__", 10), 1),
        ("spin_kernel", in_package("torch", "_sleep", 10), 0),
        ("void c10d::symmetric_memory::barrier_kernel(int)", 10, 0),
        ("void one_shot_all_reduce_kernel<float>(float*)", 10, 0),
        ("void two_shot_all_reduce_kernel<float>(float*)", 10, 0),
        ("void multimem_all_reduce_kernel<float>(float*)", 10, 0),
        ("void vllm::cross_device_reduce_1stage<half, 2>(int)", 10, 0),
        ("nvshmemi_barrier_kernel", 10, 0),
    ],
)
def test_geometry_is_judged_only_where_the_user_chose_it_to_compute(tmp_path, name, site, count):
    process = awaited(name, site, grid=(2, 1, 1))
    found = findings_of(process, tmp_path, "small-launch")
    assert ["rewrite it" in finding["fix"] for finding in found] == [True] * count


def test_a_kernel_that_died_is_not_told_to_use_more_blocks(tmp_path):
    process = Process()
    process.launch("k", MS, seen=(40 * MS, 0), grid=(1, 1, 1), site=10)
    process.sync_stream(2 * MS, 41 * MS, result=700, site=11)
    result = harness.report(process.write(tmp_path))
    assert (len(result["faults"]), result["findings"]) == (1, [])


@pytest.mark.parametrize(
    ("process_flags", "context_flags", "count"),
    [(0, 0, 1), (ProcessFlag.WSL, 0, 0), (0, ContextFlag.NO_CONCURRENT_MANAGED, 0)],
)
def test_a_prefetch_is_advised_only_where_it_works(tmp_path, process_flags, context_flags, count):
    process = Process(flags=process_flags)
    process.primary.flags = context_flags
    flags = ReturnFlag.ARGUMENTS_READ | ReturnFlag.MANAGED_ARGUMENT
    awaited(process=process, return_flags=flags, pointed_kib=(0, 1024))
    assert len(findings_of(process, tmp_path, "managed-memory")) == count


def test_launches_are_moved_out_of_the_legacy_stream_before_a_capture(tmp_path):
    process = Process()
    for at in range(MS, 21 * MS, 10 * US):
        process.launch("tiny", at, ends=at + 7 * US, site=7)
    process.sync_stream(21 * MS)
    fix = only_finding(process, tmp_path, "launch-bound")["fix"]
    assert fix.index("a stream from cuStreamCreate") < fix.index("cuStreamBeginCapture")


def test_the_other_streams_keep_their_order_with_the_legacy_stream(tmp_path):
    process = Process()
    process.launch("first", MS, ends=20 * MS, stream=process.stream(StreamKind.BLOCKING))
    process.memset(2 * MS, ends=21 * MS, site=7)
    process.sync_context(4 * MS, 21 * MS + 5 * US)
    fix = only_finding(process, tmp_path, "legacy-stream")["fix"]
    assert "blocking" not in fix.lower()
    assert "wait for the stream" in fix


@pytest.mark.parametrize(("step_bytes", "fix"), [(4, "copy it once"), (64, "their indices")])
def test_scattered_elements_are_not_overwritten_by_one_copy(tmp_path, step_bytes, fix):
    process = Process()
    for i in range(100):
        at = MS + i * 12 * US
        call = process.copy(at, at + 10 * US, ends=at + 11 * US, **UP)
        call.detail = call.detail._replace(destination_address=MIB + i * step_bytes)
    assert fix in only_finding(process, tmp_path, "element-copies")["fix"]


def test_a_librarys_questions_and_allocations_are_its_own(tmp_path):
    process = Process()
    site = Frame("/env/lib/site-packages/torch/nn.py", 1, "conv2d"), Frame(SCRIPT, 7)
    for at in range(MS, 100 * MS, MS):
        process.call("cuMemGetInfo", at, at + 200 * US, site=site)
        process.call("cuMemAlloc", at + 300 * US, at + 500 * US, site=site, detail=Subject(bytes=8))
        process.free(at + 600 * US, at + 800 * US, site=site)
    assert rules_of(process, tmp_path) == set()
