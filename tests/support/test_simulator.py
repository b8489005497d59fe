"""The simulated driver behaves as the real one was measured to.

No test reads a clock. A call waited if a short kernel is done after it, and did not if an endless
one is still running.
"""

import ctypes
import functools
import inspect
import os
import re
import resource
import signal
import sys
import threading
from ctypes import byref, c_char_p, c_int, c_uint32, c_uint64, c_void_p

import call_table
import harness
import pytest
from harness import MS
from simulator_client import DISABLE_TIMING, ENDLESS_NS, NON_BLOCKING, Driver

LIBRARY = harness.SIMULATOR / "libcuda.so.1"
SHORT_NS = 60 * MS
MIB = 1 << 20
GLOBAL, THREAD_LOCAL, RELAXED = range(3)
INVALID_VALUE, INVALID_HANDLE, ILLEGAL_ADDRESS, UNKNOWN = 1, 400, 700, 999
UNSUPPORTED, INVALIDATED, UNJOINED, IMPLICIT, CAPTURED_EVENT = 900, 901, 904, 906, 907


def run_body(body, arguments="{}", **env):
    program = f"import inspect, test_simulator as t; inspect.unwrap(t.{body})(**{arguments})"
    env = harness.environment(PYTHONPATH=harness.SUPPORT, SIMCUDA_CONTEXT_MS=0, **env)
    return harness.execute(sys.executable, "-c", program, env=env, timeout=60)


def in_child(**env):
    """Runs a test in a new process, since the driver reads its settings once and may abort."""

    def decorate(body):
        @functools.wraps(body)
        def test(**arguments):
            done = run_body(body.__name__, repr(arguments), **env)
            assert done.returncode == 0, done.stderr

        test.__signature__ = inspect.signature(body)
        return test

    return decorate


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def exports(library):
    listing = harness.execute("nm", "-D", "--defined-only", library).stdout
    return set(re.findall(r" (cu[A-Z]\w+)", listing))


@pytest.mark.skipif(not call_table.SHIM_SOURCE.exists(), reason="needs the checkout")
def test_it_exports_every_call_that_the_shim_hooks():
    rows = list(call_table.read_rows())
    hooked = {row.name + row.suffix + twin for row in rows for twin in ("", row.twin)}
    assert "cuLaunchKernel_ptsz" in hooked
    assert hooked - exports(LIBRARY) == set()


def test_programs_find_it_by_the_library_path_alone():
    dynamic = harness.execute(
        "readelf", "-d", harness.BUILD / "tests/fixtures/scenarios/scenario"
    ).stdout
    assert "libcuda.so.1" in dynamic
    assert not re.search("R(UN)?PATH.*simulator", dynamic)


@in_child()
def test_lookups_honour_version_and_stream_flags():
    cuda = Driver(start=False)
    for name, version, flags, export in [
        ("cuMemcpyHtoD", 12000, 0, "cuMemcpyHtoD_v2"),
        ("cuMemcpyHtoD", 12000, 2, "cuMemcpyHtoD_v2_ptds"),
        ("cuLaunchKernel", 12000, 1, "cuLaunchKernel"),
        ("cuLaunchKernel", 7000, 2, "cuLaunchKernel_ptsz"),
        ("cuMemAlloc", 12000, 2, "cuMemAlloc_v2"),
        ("cuCtxSynchronize", 12090, 0, "cuCtxSynchronize"),
        ("cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2"),
        ("cuGetProcAddress", 11030, 0, "cuGetProcAddress"),
        ("cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"),
    ]:
        assert cuda.look_up(name, version, flags) == (cuda.export(export), 0), export
    assert cuda.look_up("", 0) == cuda.look_up("cuNoSuchCall", 13000) == (None, 1)
    assert cuda.look_up("cuLaunchKernelEx", 11000) == (None, 2)


def _calls_by_whether_they_wait(cuda, stream):
    """For a kernel in `stream`: calls that always wait, that join it, and that never wait."""
    device, other = (cuda.make("cuMemAlloc_v2", 16 * MIB) for _ in range(2))
    pinned, doomed = (cuda.make("cuMemAllocHost_v2", 4096) for _ in range(2))
    pageable, registered = ctypes.create_string_buffer(16 * MIB), ctypes.create_string_buffer(64)
    cuda.cuMemHostRegister_v2(registered, 64, 0)
    always = [
        ("cuMemcpyDtoHAsync_v2", pageable, device, 4, stream),
        ("cuMemcpyHtoDAsync_v2", device, pageable, 16 * MIB, stream),
        ("cuCtxSynchronize",),
        ("cuMemFreeHost", doomed),
        ("cuMemHostUnregister", registered),
        ("cuModuleLoadData", byref(c_void_p()), b"image"),
        ("cuCtxSetLimit", 0, 4096),
        ("cuMemFree_v2", other),
    ]
    through_legacy = [
        ("cuMemcpyDtoH_v2", pageable, device, 4),
        ("cuMemcpyHtoD_v2", device, pinned, 4),
        ("cuMemsetD8_v2", pinned, 0, 4),
        ("cuStreamSynchronize", 0),
    ]
    never = [
        ("cuMemcpyDtoHAsync_v2", pinned, device, 4, stream),
        ("cuMemcpyHtoDAsync_v2", device, pageable, 128 << 10, stream),
        ("cuMemcpyDtoHAsync_v2", pageable, device, 4, cuda.stream()),
        ("cuMemcpyDtoD_v2", device, device + 4, 4),
        ("cuMemsetD8_v2", device, 0, 4),
        ("cuMemAlloc_v2", byref(c_void_p()), 4),
        ("cuMemFree_v2", 0),
        ("cuMemFreeAsync", cuda.make("cuMemAllocAsync", 4, stream), stream),
        ("cuMemAllocHost_v2", byref(c_void_p()), 4),
    ]
    return always, through_legacy, never


@pytest.mark.parametrize("flags", [None, 0, NON_BLOCKING], ids=["legacy", "blocking", "apart"])
@in_child()
def test_which_calls_wait_for_a_kernel(flags):
    cuda = Driver()
    stream = 0 if flags is None else cuda.stream(flags)
    always, through_legacy, never = _calls_by_whether_they_wait(cuda, stream)
    joined = flags != NON_BLOCKING
    for name, *arguments in always + (through_legacy if joined else []):
        cuda.launch(stream, SHORT_NS)
        event = cuda.event(stream)
        getattr(cuda, name)(*arguments)
        assert cuda.is_done(event), f"{name} did not wait"
    cuda.launch(stream, ENDLESS_NS)
    event = cuda.event(stream)
    for name, *arguments in ([] if joined else through_legacy) + never:
        getattr(cuda, name)(*arguments)
    assert not cuda.is_done(event)


@in_child()
def test_the_queue_holds_1021_launches_and_any_number_of_untimed_events():
    cuda = Driver()
    roomy, full = cuda.stream(), cuda.stream()
    for _ in range(1021):
        cuda.launch(roomy, ENDLESS_NS)
        cuda.event(roomy)
    cuda.launch(full, 500 * MS)
    oldest = cuda.event(full)
    for _ in range(1021):
        cuda.launch(full, 0)
    assert cuda.is_done(oldest)


@in_child()
def test_per_thread_streams_are_apart_but_the_legacy_stream_joins_them():
    cuda = Driver()
    cuda.launch(0, ENDLESS_NS, call="cuLaunchKernel_ptsz")

    def query():
        cuda.cuCtxSetCurrent(cuda.context)
        return cuda.result("cuStreamQuery_ptsz", 0), cuda.result("cuStreamQuery", 0)

    assert in_thread(query) == (0, 600)
    assert cuda.result("cuStreamQuery_ptsz", 0) == 600


@in_child()
def test_copies_move_data_in_stream_order():
    cuda = Driver()
    stream = cuda.stream()
    first, second = (cuda.make("cuMemAlloc_v2", MIB) for _ in range(2))
    pinned = cuda.make("cuMemAllocHost_v2", MIB)
    source = ctypes.create_string_buffer(b"abc")
    cuda.launch(stream, SHORT_NS)
    cuda.cuMemsetD16Async(first, 0x2E2D, MIB // 2, stream)
    cuda.cuMemcpyHtoDAsync_v2(first + 2, source, 3, stream)
    source.value = b"xyz"
    cuda.cuMemcpyDtoDAsync_v2(second, first, MIB, stream)
    cuda.cuMemcpyDtoHAsync_v2(pinned, second, MIB, stream)
    cuda.cuStreamSynchronize(stream)
    assert ctypes.string_at(pinned, MIB) == b"-.abc." + b"-." * (MIB // 2 - 3)
    assert cuda.result("cuMemcpyDtoD_v2", second + 1, first, MIB) == INVALID_VALUE


@in_child()
def test_work_behind_a_value_or_a_host_function_ends_only_after_it():
    cuda = Driver()
    gated, joining = cuda.stream(), cuda.stream()
    flag, proceed, refusals = c_uint32(0), threading.Event(), []

    @ctypes.CFUNCTYPE(None, c_void_p)
    def host_function(_):
        refusals.append(cuda.result("cuCtxSynchronize"))
        proceed.wait()

    cuda.cuStreamWaitValue32_v2(gated, byref(flag), 1, 0)
    opened = cuda.event(gated)
    cuda.cuLaunchHostFunc(joining, host_function, None)
    cuda.cuStreamWaitEvent(joining, opened, 0)
    done = cuda.event(joining)
    assert not cuda.is_done(opened)
    flag.value = 1
    cuda.cuEventSynchronize(opened)
    assert not cuda.is_done(done)
    proceed.set()
    cuda.cuEventSynchronize(done)
    assert refusals == [800]


@pytest.mark.parametrize(
    ("capture_mode", "thread_mode", "survives"),
    [(GLOBAL, GLOBAL, False), (GLOBAL, RELAXED, True), (THREAD_LOCAL, GLOBAL, True)],
)
@in_child()
def test_another_threads_query_invalidates_a_global_capture(capture_mode, thread_mode, survives):
    cuda = Driver()
    stream, unrelated, graph = cuda.stream(), cuda.event(0), c_void_p()
    cuda.cuStreamBeginCapture_v2(stream, capture_mode)

    def query():
        cuda.cuThreadExchangeStreamCaptureMode(byref(c_int(thread_mode)))
        return cuda.result("cuEventQuery", unrelated)

    results = in_thread(query), cuda.result("cuStreamEndCapture", stream, byref(graph))
    assert results == ((0, 0) if survives else (UNSUPPORTED, INVALIDATED))


@in_child()
def test_capture_rules():
    cuda = Driver()
    stream, branch, graph = cuda.stream(0), cuda.stream(), c_void_p()

    def end():
        return cuda.result("cuStreamEndCapture", stream, byref(graph))

    for misstep, refusal in [
        (lambda: cuda.result("cuEventQuery", cuda.event(stream)), CAPTURED_EVENT),
        (lambda: cuda.result("cuEventRecord", cuda.event(), 0), IMPLICIT),
        (lambda: cuda.result("cuStreamGetId", stream, byref(c_uint64())), UNSUPPORTED),
    ]:
        cuda.cuStreamBeginCapture_v2(stream, RELAXED)
        assert (misstep(), end()) == (refusal, INVALIDATED)

    for rejoin in (False, True):
        cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
        assert cuda.result("cuStreamIsCapturing", 0, byref(c_int())) == IMPLICIT
        cuda.cuStreamWaitEvent(branch, cuda.event(stream), 0)
        cuda.launch(branch, ENDLESS_NS)
        if rejoin:
            cuda.cuStreamWaitEvent(stream, cuda.event(branch), 0)
        assert end() == (0 if rejoin else UNJOINED)
    assert cuda.node_count(graph) == 1
    assert cuda.is_done(cuda.event(stream))
    cuda.cuGraphLaunch(cuda.make("cuGraphInstantiateWithFlags", graph, 0), stream)
    assert not cuda.is_done(cuda.event(stream))


@in_child()
def test_only_the_matching_query_names_a_kernel_or_a_function():
    cuda = Driver()
    library = cuda.make("cuLibraryLoadData", b"image", None, None, 0, None, None, 0)
    kernel, name = cuda.make("cuLibraryGetKernel", library, b"k"), c_char_p()
    function = cuda.make("cuKernelGetFunction", kernel)
    assert cuda.result("cuFuncGetName", byref(name), kernel) == INVALID_HANDLE
    assert cuda.result("cuKernelGetName", byref(name), function) == INVALID_HANDLE
    cuda.cuFuncGetName(byref(name), function)
    assert name.value == b"k"


def query_after_reset():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    cuda = Driver()
    event = cuda.event(0)
    cuda.cuDevicePrimaryCtxReset_v2(0)
    assert cuda.make("cuDevicePrimaryCtxRetain", 0) == cuda.context
    cuda.is_done(event)


def test_an_event_of_a_destroyed_context_aborts():
    done = run_body("query_after_reset")
    assert done.returncode == -signal.SIGABRT
    assert "cuEventQuery was given an event of a destroyed context" in done.stderr


@in_child()
def test_a_context_that_is_retained_as_it_ends_starts_again():
    cuda = Driver()
    cuda.launch(0, 400 * MS)
    releasing = threading.Thread(target=cuda.cuDevicePrimaryCtxRelease_v2, args=[0])
    releasing.start()
    releasing.join(0.1)
    cuda.make("cuDevicePrimaryCtxRetain", 0)
    releasing.join()
    cuda.cuCtxSynchronize()


@in_child(SIMCUDA_FAULT_KERNEL="wild")
def test_a_fault_ends_waits_and_sticks_until_a_reset():
    cuda = Driver()
    stream, earlier = cuda.stream(), cuda.event(0)
    cuda.launch(cuda.stream(), 1000 * MS)
    cuda.launch(stream, SHORT_NS, name=b"wild")
    assert cuda.result("cuCtxSynchronize") == ILLEGAL_ADDRESS
    assert cuda.result("cuEventQuery", earlier) == ILLEGAL_ADDRESS
    cuda.cuDevicePrimaryCtxReset_v2(0)
    cuda.make("cuDevicePrimaryCtxRetain", 0)
    cuda.cuCtxSynchronize()


@in_child(SIMCUDA_FAIL="cuMemAlloc,cuEventCreate", SIMCUDA_FAIL_AFTER=1)
def test_chosen_calls_fail_and_all_are_counted():
    cuda = Driver()
    assert [cuda.result("cuMemAlloc_v2", byref(c_void_p()), 4) for _ in range(2)] == [0, UNKNOWN]
    assert cuda.library.simcuda_call_count(b"cuMemAlloc") == 2


def launch_twice():
    cuda = Driver()
    cuda.launch(0, 0)
    cuda.launch(0, 0, call="cuLaunchKernel_ptsz")


def test_counts_are_written_at_exit(tmp_path):
    assert run_body("launch_twice", SIMCUDA_COUNTS=tmp_path / "counts").returncode == 0
    assert "cuLaunchKernel 2" in (tmp_path / "counts").read_text().splitlines()


@in_child(SIMCUDA_FUTURE_ABI="cuDeviceGetCount", SIMCUDA_DEVICES=3, SIMCUDA_UUID_SEED=7)
def test_a_future_abi_is_another_pointer_and_devices_differ():
    cuda, count = Driver(), c_int()
    future, _ = cuda.look_up("cuDeviceGetCount", 13060)
    assert future != cuda.look_up("cuDeviceGetCount", 13000)[0] == cuda.export("cuDeviceGetCount")
    assert ctypes.CFUNCTYPE(c_int, c_void_p)(future)(byref(count)) == 0
    uuids = [ctypes.create_string_buffer(16) for _ in range(count.value)]
    for device, uuid in enumerate(uuids):
        cuda.cuDeviceGetUuid_v2(uuid, device)
    assert len({uuid.raw for uuid in uuids}) == 3
    assert uuids[0].raw[-1] == 7


@in_child(CUDA_LAUNCH_BLOCKING=1)
def test_launches_can_be_made_to_block():
    cuda = Driver()
    cuda.launch(0, SHORT_NS)
    assert cuda.is_done(cuda.event(0))


@in_child()
def test_a_forked_child_cannot_use_it():
    cuda = Driver()
    child = os.fork()
    if not child:
        os._exit(cuda.result("cuInit", 0) + cuda.result("cuCtxSynchronize"))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3 + 3


@in_child(SIMCUDA_COSTS=0)
def test_memory_stays_flat():
    cuda = Driver()
    device, word = cuda.make("cuMemAlloc_v2", 4), c_int()

    def resident_kib_after(rounds):
        for _ in range(rounds):
            stream = cuda.stream()
            cuda.launch(stream, 0)
            cuda.cuMemcpyHtoDAsync_v2(device, byref(word), 4, stream)
            cuda.cuEventDestroy_v2(cuda.event(stream, DISABLE_TIMING))
            cuda.cuStreamDestroy_v2(stream)
        with open("/proc/self/statm") as statm:
            return int(statm.read().split()[1]) * resource.getpagesize() // 1024

    before_kib = resident_kib_after(1000)
    assert resident_kib_after(40_000) - before_kib < 1024
