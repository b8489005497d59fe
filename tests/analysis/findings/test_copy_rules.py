"""The rules about copies, on synthetic recordings: each fires, and just fails to."""

import harness
import pytest
from harness import MS, US
from synthetic import IN_CALL_NS, MARK_NS, Frame, Memory, Process, before_call_ns
from synthetic.reading import findings_of, only_finding
from synthetic.things import Subject, in_package

GPU = 0x7F00_0000_0000
HOST = 0x5500_0000_0000
MIB = 1 << 20
ALL_OURS_NS = 100  # a gap between calls that recording them accounts for


def copy(process, at, ns, gpu=GPU, host=HOST, **options):
    call = process.copy(at, at + ns, **options)
    ends = (gpu, host) if call.detail.source is Memory.DEVICE else (host, gpu)
    call.detail = call.detail._replace(source_address=ends[0], destination_address=ends[1])
    return call


def copies(
    count, size, gpu_step, host_step, ns=10 * US, gap_ns=ALL_OURS_NS, process=None, **options
):
    process = process or Process()
    for i in range(count):
        at = MS + i * (ns + gap_ns)
        copy(process, at, ns, GPU + i * gpu_step, HOST + i * host_step, size=size, **options)
    return process


@pytest.mark.parametrize(("gap_ns", "saved_gap_ns"), [(ALL_OURS_NS, 0), (2600, 2000), (MS, 0)])
def test_elements_save_their_calls_and_short_gaps(tmp_path, gap_ns, saved_gap_ns):
    process = copies(1000, 4, 4, 0, gap_ns=gap_ns, site=7, range="load")
    finding = only_finding(process, tmp_path, "element-copies")
    assert finding["saving_ns"] == pytest.approx(999 * (10 * US - IN_CALL_NS + saved_gap_ns), 1e-3)
    assert (finding["site"]["line"], finding["range"]) == (7, "load")
    assert finding["figures"]["copies"] == 1000
    assert "cuMemcpyDtoH" in finding["fix"]


def test_interleaved_elements_take_their_synchronizations_with_them(tmp_path):
    process = Process()
    to_gpu = {"source": Memory.PAGEABLE, "destination": Memory.DEVICE, "synchronous": False}
    for i in range(400):
        at, line = MS + i * 12 * US, 7 + i % 2
        copy(process, at, 4 * US, GPU + line * MIB + 4 * i, site=line, ends=at + 4500, **to_gpu)
        process.sync_stream(at + 5 * US, at + 11 * US, site=line)
    found = findings_of(process, tmp_path, "element-copies")
    assert sorted(finding["site"]["line"] for finding in found) == [7, 8]
    gaps_ns = sum(ns - before_call_ns(ns) for ns in (US, US - MARK_NS))
    each_ns = 10 * US - 2 * IN_CALL_NS + gaps_ns
    for finding in found:
        assert finding["saving_ns"] == pytest.approx(199 * each_ns, rel=2e-3)


@pytest.mark.parametrize(
    ("count", "size", "gpu_step"),
    [(31, 4, 4), (1000, 65, 65), (1000, 4, 0)],
    ids=["few", "large", "polling one place"],
)
def test_near_misses_are_not_elements(tmp_path, count, size, gpu_step):
    assert findings_of(copies(count, size, gpu_step, 0), tmp_path, "element-copies") == []


def test_a_result_read_after_each_kernel_cannot_be_copied_once(tmp_path):
    process = copies(100, 4, 4, 0, gap_ns=20 * US)
    for i in range(100):
        at = MS + i * 30 * US + 12 * US
        process.launch("step", at, ends=at + 8 * US)
    assert findings_of(process, tmp_path, "element-copies") == []


def test_copies_queued_behind_a_kernel_save_nothing(tmp_path):
    process = Process()
    process.launch("long", at=100 * US, ends=50 * MS)
    for i in range(100):
        options = {"destination": Memory.PINNED, "synchronous": False, "ends": 50 * MS + 10 + i}
        copy(process, MS + i * 6 * US, 5 * US, GPU + 4 * i, **options)
    process.sync_stream(2 * MS, 50 * MS + 6 * US)
    assert only_finding(process, tmp_path, "element-copies")["saving_ns"] == 0


@pytest.mark.parametrize(("package", "advice"), [("torch", ".tolist()"), ("cupy", ".get()")])
def test_the_fix_is_in_the_terms_of_the_package(tmp_path, package, advice):
    process = copies(100, 4, 4, 0, site=in_package(package, "item", 7))
    assert advice in only_finding(process, tmp_path, "element-copies")["fix"]


@pytest.mark.parametrize("package", ["cupy", "numba"])
def test_a_folder_that_is_named_torch_does_not_make_it_pytorch(tmp_path, package):
    library = Frame(f"/envs/torch/lib/python3.12/site-packages/{package}/core.py", 1, "get")
    process = behind_a_kernel(50 * MS, site=(library, Frame("/home/torch/solve.py", 11)))
    fix = only_finding(process, tmp_path, "hidden-wait")["fix"]
    assert "torch" not in fix
    assert ("cupy" in fix) == (package == "cupy")


def test_ranks_do_not_add_their_savings(tmp_path):
    for rank in range(3):
        process = Process(pid=100 + rank, rank=rank, world_size=3)
        copies(1000 + rank, 4, 4, 0, process=process).write(tmp_path)
    (finding,) = harness.report(tmp_path)["findings"]
    assert (finding["process_count"], finding["rank"]) == (3, 2)
    assert finding["saving_ns"] == pytest.approx(1001 * (10 * US - IN_CALL_NS), rel=1e-3)


def test_filters_limit_the_evidence(tmp_path):
    copies(1000, 4, 4, 0, range="load").write(tmp_path)
    assert harness.report("--range", "step", tmp_path)["findings"] == []


@pytest.mark.parametrize(
    ("pitch", "advice"),
    [
        (2048, "contiguous, so make one call: cuMemcpyDtoH of 1048576 bytes"),
        (2560, "WidthInBytes = 2048, Height = 512, srcPitch = 2560 and dstPitch = 2048"),
    ],
)
def test_rows_get_the_one_call_that_copies_them(tmp_path, pitch, advice):
    finding = only_finding(copies(512, 2048, pitch, 2048), tmp_path, "row-copies")
    assert advice in finding["fix"]
    at_ten_gb_a_second = MIB / 10
    assert finding["saving_ns"] == pytest.approx(
        511 * (10 * US - IN_CALL_NS) - at_ten_gb_a_second, rel=1e-3
    )


def test_rows_in_separate_allocations_must_first_be_joined(tmp_path):
    process = copies(512, 2048, 2048, 2048)
    process.call("cuMemAlloc", at=10 * US, detail=Subject(bytes=2048))
    assert "in one allocation" in only_finding(process, tmp_path, "row-copies")["fix"]


@pytest.mark.parametrize(
    "arguments",
    [
        (15, 2048, 2048, 2048),
        (512, 2048, 2048, 0),
        (512, 2048, 1024, 2048),
        (64, 4 * MIB, 4 * MIB, 4 * MIB, 900 * US),
    ],
    ids=["few", "one staging buffer", "overlapping", "bound by bandwidth"],
)
def test_near_misses_are_not_rows(tmp_path, arguments):
    assert findings_of(copies(*arguments), tmp_path, "row-copies") == []


def test_rows_at_uneven_steps_are_not_one_table(tmp_path):
    process = Process()
    for i in range(512):
        copy(process, MS + i * 11 * US, 10 * US, GPU + 4096 * i * i, HOST + 2048 * i, size=2048)
    assert findings_of(process, tmp_path, "row-copies") == []


def test_pinning_saves_down_to_the_rate_that_was_measured(tmp_path):
    process = copies(50, 10 * MIB, 0, 0, ns=2 * MS, site=7)
    copy(process, 200 * MS, 500 * US, size=10 * MIB, destination=Memory.PINNED, site=8)
    finding = only_finding(process, tmp_path, "pageable-copy")
    assert finding["saving_ns"] == pytest.approx(49 * 1500 * US, rel=1e-3)
    assert (finding["site"]["line"], finding["hint"]) == (7, False)


@pytest.mark.parametrize("synchronous", [True, False])
def test_a_wait_for_the_copy_itself_hides_none_of_its_saving(tmp_path, synchronous):
    process = Process()
    sides = {"source": Memory.PAGEABLE, "destination": Memory.DEVICE, "synchronous": synchronous}
    for at in range(MS, 160 * MS, 8 * MS):
        copy(process, at, 7 * MS, size=64 * MIB, ends=at + 7080 * US, site=7, **sides)
        process.sync_stream(at + 7003 * US, at + 7085 * US, site=8)
    finding = only_finding(process, tmp_path, "pageable-copy")
    assert (finding["saving_ns"] > 100 * MS, finding["figures"]["hidden_ns"]) == (True, 0)


def test_buffers_that_are_copied_once_get_only_a_hint(tmp_path):
    process = copies(10, 10 * MIB, 0, 11 * MIB, ns=2 * MS)
    finding = only_finding(process, tmp_path, "pageable-copy")
    assert (finding["hint"], finding["saving_ns"]) == (True, None)


@pytest.mark.parametrize(
    "options",
    [
        {"size": MIB - 1},
        {"size": 10 * MIB, "destination": Memory.PINNED},
        {"size": 90 * MIB},
        {"size": 10 * MIB, "faults": (0, 100)},
    ],
    ids=["small", "pinned", "as fast as the link", "from disk"],
)
def test_near_misses_need_no_pinning(tmp_path, options):
    process = copies(50, gpu_step=0, host_step=0, ns=2 * MS, **options)
    assert findings_of(process, tmp_path, "pageable-copy") == []


def behind_a_kernel(kernel_ns, own_ns=6 * US, **options):
    process = Process()
    process.launch("_Z11move_bodiesPf", at=MS, ends=2 * MS + kernel_ns, site=10)
    process.copy(2 * MS, 2 * MS + kernel_ns + own_ns, **options)
    return process


def test_an_async_copy_that_blocked_needs_pinning_however_small(tmp_path):
    finding = only_finding(behind_a_kernel(50 * MS, synchronous=False), tmp_path, "pageable-copy")
    assert finding["figures"]["blocked_ns"] == pytest.approx(50 * MS, rel=1e-3)
    assert finding["saving_ns"] is None


def test_a_packages_blocking_copy_was_not_meant_to_be_async(tmp_path):
    site = in_package("cupy", "asnumpy", 11)
    process = behind_a_kernel(50 * MS, synchronous=False, site=site)
    process.sync_stream(53 * MS, site=site)
    assert findings_of(process, tmp_path, "pageable-copy") == []


def test_a_copy_that_waits_points_to_the_kernel(tmp_path):
    finding = only_finding(behind_a_kernel(50 * MS, site=11), tmp_path, "hidden-wait")
    assert (finding["site"]["line"], finding["subject"]) == (11, "move_bodies(float*)")
    assert "ncu -k move_bodies -c 1 python a.py" in finding["fix"]
    assert "cuCtxSynchronize()" in finding["fix"]
    assert finding["saving_ns"] is None


def test_a_copy_that_is_mostly_its_own_hides_no_wait(tmp_path):
    process = behind_a_kernel(4 * MS, own_ns=5 * MS, size=50 * MIB)
    assert findings_of(process, tmp_path, "hidden-wait") == []


@pytest.mark.parametrize(("wait", "count"), [("free", 1), ("sync_stream", 0)])
def test_a_free_hides_its_wait_and_a_synchronization_does_not(tmp_path, wait, count):
    process = Process()
    process.launch("slow", at=MS, ends=50 * MS)
    getattr(process, wait)(2 * MS, 50 * MS + 5 * US)
    assert len(findings_of(process, tmp_path, "hidden-wait")) == count


@pytest.mark.parametrize(("launcher", "count"), [("matmul", 1), ("item", 0)])
def test_a_packages_copy_waits_in_its_synchronization(tmp_path, launcher, count):
    """Unless the kernel is that very call's own."""
    process = Process()
    site = in_package("torch", "item", 11)
    process.launch("slow", at=MS, ends=50 * MS, site=in_package("torch", launcher, 11))
    process.copy(2 * MS, destination=Memory.PINNED, synchronous=False, ends=50 * MS + US, site=site)
    process.sync_stream(3 * MS, 50 * MS + 6 * US, site=site)
    found = findings_of(process, tmp_path, "hidden-wait")
    assert ["torch.cuda.synchronize()" in finding["fix"] for finding in found] == [True] * count
