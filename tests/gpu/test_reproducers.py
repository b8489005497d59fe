"""Each reproducer's report blames the right thing, with the lines of the wait and the launch."""

import itertools

import pytest
from blame import REPRODUCERS, Source, after_startup_ns, describe, kind_ns, printed, verdict
from harness import MS

pytestmark = pytest.mark.gpu

ATOMICS = Source("cuda_kernels/copy_after_atomics.cu")
NBODY = Source("cuda_kernels/nbody.cu")
ROWS = Source("cuda_kernels/rows.cu")
MATRIX = Source("cuda_kernels/matrix_product.cu")
HISTOGRAM = Source("cuda_kernels/histogram.cu")
FILL = Source("cuda_kernels/elementwise_fill.cu")

ROWS_ROUNDS = 50
ROW_COUNT = 512
TABLE_BYTES = ROW_COUNT * 512 * 4


def assert_copies(stall, count, bytes_each, source, destination):
    seen = [(c["count"], c["bytes"], c["source"], c["destination"]) for c in stall["copies"]]
    assert stall["count"] == count, describe([stall])
    assert seen == [(count, count * bytes_each, source, destination)]


def assert_mostly_own_time(stalls):
    assert kind_ns(stalls, "transfer") > 0, describe(stalls)
    assert kind_ns(stalls, "transfer", "driver") > 0.6 * after_startup_ns(stalls), describe(stalls)


def assert_matches_program_clock(cause, rounds, round_ms):
    """The program's figure is a median, and holds the calls' own cost too."""
    assert cause["ns"] / rounds == pytest.approx(round_ms * MS, rel=0.35, abs=0.1 * MS)


@pytest.mark.parametrize("command", REPRODUCERS)
@pytest.mark.gpu_quick("*/copy_after_atomics as-asked", "*/rows per-row", "*/rows mapped")
def test_all_of_the_run_is_recorded_and_explained(recorded, command):
    run = recorded(command)
    stalls = run.json["stalls"]
    assert [process["complete"] for process in run.json["processes"]] == [True]
    assert run.json["waiting"] == []
    total_ns = sum(stall["total_ns"] for stall in stalls)
    assert kind_ns(stalls, "unexplained") < 0.02 * total_ns, describe(stalls[:10])


@pytest.mark.gpu_quick
def test_second_copy_waited_for_the_atomics(recorded):
    run = recorded("cuda_kernels/copy_after_atomics as-asked")
    first = ATOMICS.stall(run, "before.begin()", "cudaMemcpyAsync")
    second = ATOMICS.stall(run, "after.begin()", "cudaMemcpyAsync")
    kernel = ATOMICS.culprit(second, "swap_tokens", "swap_tokens<<<", at_least=0.8)
    assert_matches_program_clock(kernel, 10, printed(run, "copy after"))
    for copy in first, second:
        assert copy["via"] == "thrust::copy"
        assert_copies(copy, 10, 4_000_000, "device", "pageable")
    assert_mostly_own_time([first])
    own_ns = [kind_ns([copy], "transfer") for copy in (first, second)]
    assert 0 < own_ns[1] < 2 * own_ns[0] + 5 * MS, describe([first, second])
    assert "swap_tokens" in verdict(run)


def test_synchronizing_first_moves_the_wait(recorded):
    run = recorded("cuda_kernels/copy_after_atomics synchronized")
    wait = ATOMICS.stall(run, "cudaDeviceSynchronize()", "cudaDeviceSynchronize")
    kernel = ATOMICS.culprit(wait, "swap_tokens", "swap_tokens<<<", at_least=0.9)
    assert_matches_program_clock(kernel, 10, printed(run, "kernel"))
    copy = ATOMICS.stalls(run, "after.begin()")
    assert kind_ns(copy, "kernel") == 0, describe(copy)
    assert_mostly_own_time(copy)


@pytest.mark.parametrize(
    ("variant", "blocks", "threads"), [("as-asked", 1024, 1), ("full-blocks", 79, 128)]
)
def test_copy_of_bodies_waited_for_their_kernel(recorded, variant, blocks, threads):
    run = recorded(f"cuda_kernels/nbody {variant}")
    copy_in = NBODY.stall(run, "cuda.cuMemcpyHtoD(", "cuMemcpyHtoD")
    copy_out = NBODY.stall(run, "cuda.cuMemcpyDtoH(", "cuMemcpyDtoH")
    kernel = NBODY.culprit(copy_out, "move_bodies", "cuda.cuLaunchKernel(", at_least=0.8)
    assert_matches_program_clock(kernel, 10, printed(run, "copy out"))
    assert kernel["geometry"]["grid"] == [blocks, 1, 1]
    assert kernel["geometry"]["block"] == [threads, 1, 1]
    assert kind_ns([copy_in], "kernel") == 0, describe([copy_in])
    assert_copies(copy_in, 10, 280_000, "pageable", "device")
    assert_copies(copy_out, 10, 280_000, "device", "pageable")
    assert "move_bodies" in verdict(run)


@pytest.mark.parametrize(("suffix", "memory"), [("", "pageable"), ("-pinned", "pinned")])
@pytest.mark.parametrize(
    ("layout", "marker", "call", "copies_per_round"),
    [
        ("per-row", "cudaMemcpy(host.row(row)", "cudaMemcpy", ROW_COUNT),
        ("pitched", "cudaMemcpy(host.row(row)", "cudaMemcpy", ROW_COUNT),
        ("2d", "cudaMemcpy2D(", "cudaMemcpy2D", 1),
        ("one-copy", "cudaMemcpy(host.cells", "cudaMemcpy", 1),
    ],
    ids=["per-row", "pitched", "2d", "one-copy"],
)
def test_rows_cost_their_own_copies(
    recorded, layout, marker, call, copies_per_round, suffix, memory
):
    run = recorded(f"cuda_kernels/rows {layout}{suffix}")
    copy = ROWS.stall(run, marker, call)
    count = ROWS_ROUNDS * copies_per_round
    assert_copies(copy, count, TABLE_BYTES // copies_per_round, "device", memory)
    assert_mostly_own_time([copy])


@pytest.mark.parametrize(
    ("variant", "kernel", "at_least"),
    [("mapped", "fill_rows", 0.3), ("mapped-reread", "accumulate_rows", 0.8)],
)
def test_mapped_memory_moves_the_time_into_the_kernel(recorded, variant, kernel, at_least):
    run = recorded(f"cuda_kernels/rows {variant}")
    wait = ROWS.stall(run, "cudaDeviceSynchronize()", "cudaDeviceSynchronize")
    ROWS.culprit(wait, kernel, f"{kernel}<<<", at_least)
    assert kind_ns(run.json["stalls"], "transfer") == 0, describe(run.json["stalls"])


def test_rereading_device_memory_ends_in_one_copy(recorded):
    run = recorded("cuda_kernels/rows device-reread")
    copy = ROWS.stall(run, "cudaMemcpy(host.cells", "cudaMemcpy")
    assert_copies(copy, ROWS_ROUNDS, TABLE_BYTES, "device", "pageable")
    ROWS.culprit(copy, "accumulate_rows", "accumulate_rows<<<", at_least=0.01)


@pytest.mark.parametrize(("real", "real_bytes"), [("float", 4), ("double", 8)])
def test_small_matrices_show_each_copy_and_its_first_call(recorded, real, real_bytes):
    run = recorded(f"cuda_kernels/matrix_product {real}")
    for marker, label, source, destination in [
        ("cudaMemcpy(device_a", "A in", "pageable", "device"),
        ("cudaMemcpy(device_b", "B in", "pageable", "device"),
        ("cudaMemcpy(c.data()", "C out", "device", "pageable"),
    ]:
        copy = MATRIX.stall(run, marker, "cudaMemcpy")
        assert_copies(copy, 200, 32 * 32 * real_bytes, source, destination)
        assert kind_ns([copy], "transfer") > 0, describe([copy])
        assert 0 < copy["first"]["ns"] <= copy["max_ns"]
        # The program's clock runs around ours, so it can only read more.
        assert 0 < copy["later_median_ns"] < 1.5 * printed(run, label) * MS
        if destination == "device":
            assert kind_ns([copy], "kernel") == 0, describe([copy])
    assert MATRIX.stall(run, "multiply<<<", "cudaLaunchKernel")["count"] == 200


def test_large_matrices_show_the_kernel_and_its_type(recorded):
    run = recorded("cuda_kernels/matrix_product double 2048")
    copy = MATRIX.stall(run, "cudaMemcpy(c.data()", "cudaMemcpy")
    kernel = MATRIX.culprit(copy, "multiply<double>", "multiply<<<", at_least=0.1)
    assert kernel["geometry"]["block"] == [16, 16, 1]


def test_for_each_waited_for_its_functor(recorded):
    run = recorded("cuda_kernels/histogram write")
    wait = HISTOGRAM.stall(run, "scramble_and_store()", "cudaStreamSynchronize")
    kernel = HISTOGRAM.culprit(wait, "scramble_and_store", "scramble_and_store()", at_least=0.9)
    assert_matches_program_clock(kernel, 5, printed(run, "for_each"))
    assert wait["via"] == kernel["via"] == "thrust::for_each"
    assert "scramble_and_store" in verdict(run)


def test_functor_that_stores_nothing_gets_no_blame_to_speak_of(recorded):
    storing = HISTOGRAM.stalls(recorded("cuda_kernels/histogram write"), "scramble_and_store()")
    run = recorded("cuda_kernels/histogram no-write")
    wait = HISTOGRAM.stall(run, "scramble_and_drop()", "cudaStreamSynchronize")
    assert wait["count"] == 5
    assert kind_ns([wait], "kernel") < 0.1 * kind_ns(storing, "kernel"), describe([wait, *storing])


def test_histogram_kernels_come_in_their_true_order(recorded, figure):
    times = []
    for variant, name, threads in [
        ("one-thread", "count_with_one_thread", 1),
        ("atomic", "count_with_atomics", 1024),
        ("shared", "count_in_shared_memory", 1024),
    ]:
        run = recorded(f"cuda_kernels/histogram {variant}")
        copy = HISTOGRAM.stall(run, "cudaMemcpy(counted.data()", "cudaMemcpy")
        kernel = HISTOGRAM.culprit(copy, name, f"{name}<<<", at_least=0.5)
        assert kernel["geometry"]["grid"] == [1, 1, 1]
        assert kernel["geometry"]["block"] == [threads, 1, 1]
        true_ms = printed(run, "copy out")
        figure(f"{name}: {kernel['ns'] / 5 / MS:.3f} ms of a copy of {true_ms:.3f} ms")
        assert_matches_program_clock(kernel, 5, true_ms)
        times.append((true_ms, kernel["ns"]))
    for (true_ms, blamed_ns), (other_ms, other_ns) in itertools.permutations(times, 2):
        if true_ms > 1.5 * other_ms:
            assert blamed_ns > other_ns, times


def test_filling_by_element_is_all_tiny_copies(recorded):
    run = recorded("cuda_kernels/elementwise_fill element-wise")
    loop = []
    for marker in "X[i] = i", "Y[i] = 2 * i":
        assert_copies(FILL.stall(run, marker, "cudaMemcpyAsync"), 100_000, 4, "pageable", "device")
        loop += FILL.stalls(run, marker)
    stalls = run.json["stalls"]
    assert after_startup_ns(loop) > 0.9 * after_startup_ns(stalls), describe(stalls[:10])
    assert kind_ns(loop, "kernel") == 0, describe(loop)
    assert "elementwise_fill.cu" in verdict(run)


def test_filling_on_the_host_is_two_copies(recorded):
    run = recorded("cuda_kernels/elementwise_fill host-vector")
    for marker in "X = host_x", "Y = host_y":
        assert_copies(FILL.stall(run, marker, "cudaMemcpyAsync"), 1, 400_000, "pageable", "device")


@pytest.mark.parametrize("variant", ["element-wise", "host-vector"])
def test_startup_is_apart_from_the_transform(recorded, variant):
    run = recorded(f"cuda_kernels/elementwise_fill {variant}")
    allocation = FILL.stalls(run, "X(count), Y(count)")
    assert kind_ns(allocation, "startup") > 0.5 * printed(run, "allocate") * MS, describe(
        allocation
    )
    launch = FILL.stall(run, "thrust::transform(", "cudaLaunchKernel")
    assert (launch["count"], launch["via"]) == (1, "thrust::transform")
    transform = FILL.stalls(run, "thrust::transform(")
    assert kind_ns(transform, "kernel") < 0.1 * kind_ns(allocation, "startup"), describe(transform)
