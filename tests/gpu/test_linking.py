"""One runtime-API program gets the same blame however it was linked and optimized."""

import harness
import pytest
from blame import Source, describe, kind_ns, printed
from harness import MS

pytestmark = pytest.mark.gpu

LINKING = Source("tests/gpu/linking.cu")
KERNEL_NS = 40 * MS
QUERIES = 20


@pytest.fixture(params=["static", "shared", "per_thread", "optimized", "clang"])
def run(request, recorded):
    return recorded(f"tests/gpu/linking_{request.param}")


def startup_phases(run):
    causes = (cause for stall in run.json["stalls"] for cause in stall["causes"])
    return {cause["name"] for cause in causes if cause["kind"] == "startup" and cause["ns"] > 0}


@pytest.mark.parametrize(
    ("marker", "call", "launch"),
    [
        ("cudaMemcpyToSymbol(", "cudaMemcpyToSymbol", "spin<<<1, 2>>>"),
        ("cudaMemcpy(&received", "cudaMemcpy", "spin<<<1, 3>>>"),
        ("cudaMemcpy(&fresh", "cudaMemcpy", "spin<<<1, 5>>>"),
    ],
    ids=["to-symbol", "to-host", "after-reset"],
)
@pytest.mark.gpu_quick
def test_copy_waited_for_the_kernel(run, marker, call, launch):
    copy = LINKING.stall(run, marker, call)
    kernel = LINKING.culprit(copy, "spin(long long, int*)", launch, at_least=0.8)
    assert kernel["ns"] == pytest.approx(KERNEL_NS, rel=0.2)
    assert copy["count"] == 1
    assert LINKING.stall(run, launch, "cudaLaunchKernel")["count"] == 1


def test_last_call_of_a_function_keeps_its_line_or_says_that_it_lost_it(run):
    def is_right(site, statement, caller):
        return LINKING.holds(site, caller if site["approximate"] else statement)

    stalls = run.json["stalls"]
    copies = [s for s in stalls if is_right(s["site"], "cudaMemcpy(to, from", "copy_last(&")]
    assert [copy["call"] for copy in copies] == ["cudaMemcpy"], describe(stalls[:12])
    kernel = copies[0]["causes"][0]
    assert kernel["kind"] == "kernel", describe(copies)
    assert is_right(kernel["site"], "spin<<<1, 4>>>", "launch_last(result)"), describe(copies)


@pytest.mark.gpu_quick
def test_synchronize_waited_for_the_graph(run):
    wait = LINKING.stall(run, "cudaStreamSynchronize(stream)", "cudaStreamSynchronize")
    graph = LINKING.culprit(wait, "spin_in_graph", "cudaGraphLaunch(", at_least=0.8, kind="graph")
    assert graph["ns"] == pytest.approx(KERNEL_NS, rel=0.2)


def test_device_properties_are_seen_wherever_they_are_slow(run):
    """CUDA 12's runtime asks the driver each time, for a millisecond; 13's keeps the answer."""
    seen = [s["count"] for s in run.json["stalls"] if s["call"] == "cudaGetDeviceProperties"]
    assert seen == ([QUERIES] if printed(run, "properties") > 100 else [])


@pytest.mark.parametrize(("call", "count"), [("cudaMemGetInfo", QUERIES), ("cudaDeviceReset", 1)])
@pytest.mark.gpu_quick
def test_each_runtime_call_counts_once(run, call, count):
    stall = LINKING.stall(run, f"{call}(", call)
    assert stall["count"] == count
    assert kind_ns([stall], "kernel", "graph") == 0, describe([stall])


@pytest.mark.gpu_quick
def test_prefetch_is_a_copy(run):
    if not printed(run, "can prefetch"):
        pytest.skip("this GPU cannot prefetch managed memory")
    prefetches = [s for s in run.json["stalls"] if s["call"] == "cudaMemPrefetchAsync"]
    assert [stall["count"] for stall in prefetches] == [1], describe(run.json["stalls"])
    wait = LINKING.stall(run, "cudaStreamSynchronize(0)", "cudaStreamSynchronize")
    # The driver may move the pages during either call.
    both = [*prefetches, wait]
    assert kind_ns(both, "transfer", "copy") > 0, describe(both)
    assert kind_ns(both, "kernel", "graph") == 0, describe(both)


@pytest.mark.gpu_quick
def test_stripped_program_gets_kernels_offsets_and_a_hint(recorded):
    run = recorded("tests/gpu/linking_stripped")
    waits = [stall for stall in run.json["stalls"] if kind_ns([stall], "kernel") > KERNEL_NS / 2]
    blamed_ns = harness.cause_ns(waits, "kernel", "spin(long long, int*)")
    assert blamed_ns == pytest.approx(4 * KERNEL_NS, rel=0.2), describe(run.json["stalls"][:12])
    for wait in waits:
        assert wait["site"]["line"] is None
        assert wait["site"]["module"].endswith("linking_stripped")
    assert " -g" in run.text


def test_startup_is_split_into_its_phases(recorded):
    first = recorded("tests/gpu/linking_static")
    cached = recorded("tests/gpu/linking_static", CUDA_CACHE_DISABLE=0)
    assert startup_phases(cached) >= {"driver", "context", "module loading"}
    if printed(first, "compute capability") < 8:
        pytest.skip("the program holds machine code for this GPU, so nothing is compiled")
    uncached = recorded("tests/gpu/linking_static", CUDA_CACHE_DISABLE=1)
    assert startup_phases(uncached) >= {"driver", "context", "JIT"}
