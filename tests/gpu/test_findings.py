"""Each reproducer gets its advice, and its fixed variant no longer does."""

import shutil

import pytest
from blame import REPRODUCERS, Source

pytestmark = pytest.mark.gpu

HAS_CUOBJDUMP = shutil.which("cuobjdump") or shutil.which("/usr/local/cuda/bin/cuobjdump")

# By variant: the rules that must fire, and those that truly apply but lie near a threshold.
ADVICE = {
    "copy_after_atomics as-asked": ("hidden-wait kernel-atomics", "pageable-copy"),
    "copy_after_atomics synchronized": ("kernel-atomics", "pageable-copy"),
    "nbody as-asked": ("hidden-wait small-launch", ""),
    "nbody full-blocks": ("hidden-wait", ""),
    "rows per-row": ("row-copies", ""),
    "rows per-row-pinned": ("row-copies", ""),
    "rows pitched": ("row-copies", ""),
    "rows pitched-pinned": ("row-copies", ""),
    "rows 2d": ("pageable-copy", ""),
    "rows 2d-pinned": ("", ""),
    "rows one-copy": ("pageable-copy", ""),
    "rows one-copy-pinned": ("", ""),
    "rows mapped": ("zero-copy", ""),
    "rows mapped-reread": ("zero-copy", ""),
    "rows device-reread": ("", "pageable-copy hidden-wait"),
    "matrix_product float": ("", ""),
    "matrix_product double": ("kernel-fp64", ""),
    "histogram write": ("", ""),
    "histogram no-write": ("kernel-no-stores", ""),
    "histogram one-thread": ("hidden-wait small-launch", ""),
    "histogram atomic": ("small-launch kernel-atomics", "hidden-wait"),
    "histogram shared": ("small-launch", "hidden-wait"),
    "elementwise_fill element-wise": ("element-copies", ""),
    "elementwise_fill host-vector": ("", ""),
}
# These depend on the machine and on the driver's cache, or are tested by their predictions.
ANYWHERE = {"slow-setup", "shared-gpu", "avoidable-sync"}


def findings(run, rule):
    return [finding for finding in run.json["findings"] if finding["rule"] == rule]


def sites(found, path, *markers):
    source = Source(f"cuda_kernels/{path}.cu")
    return [sum(source.holds(finding["site"], marker) for finding in found) for marker in markers]


@pytest.mark.parametrize("command", REPRODUCERS)
@pytest.mark.gpu_quick(
    "*/copy_after_atomics as-asked", "*/rows per-row", "*/rows mapped", "*/histogram no-write"
)
def test_a_reproducer_gets_its_advice_and_no_other(recorded, command):
    run = recorded(command)
    required, allowed = (set(rules.split()) for rules in ADVICE[command.split("/")[1]])
    if not HAS_CUOBJDUMP:
        required = {rule for rule in required if not rule.startswith("kernel-")}
    found = {finding["rule"] for finding in run.json["findings"]} - ANYWHERE
    assert found - allowed == required, [f["evidence"] for f in run.json["findings"]]


def test_the_second_copy_alone_hides_a_wait(recorded):
    (finding,) = findings(recorded("cuda_kernels/copy_after_atomics as-asked"), "hidden-wait")
    assert sites([finding], "copy_after_atomics", "after.begin()") == [1]
    assert "ncu -k swap_tokens" in finding["fix"]


def test_bodies_use_one_lane_in_32(recorded):
    run = recorded("cuda_kernels/nbody as-asked")
    assert sites(findings(run, "small-launch"), "nbody", "cuda.cuLaunchKernel(") == [1]
    assert "uses 1 of the 32 lanes in each warp" in " ".join(run.text.split())


def test_rows_get_their_one_call_with_its_arguments(recorded):
    (packed,) = findings(recorded("cuda_kernels/rows per-row"), "row-copies")
    assert "cudaMemcpy(dst, src, 1048576, cudaMemcpyDeviceToHost)" in packed["fix"]
    (pitched,) = findings(recorded("cuda_kernels/rows pitched"), "row-copies")
    pitch = pitched["figures"]["source_pitch_bytes"]
    assert pitch > 2048
    assert f"cudaMemcpy2D(dst, 2048, src, {pitch}, 2048, 512, cudaMemcpyD" in pitched["fix"]


@pytest.mark.parametrize(
    ("variant", "kernel"), [("mapped", "fill_rows"), ("mapped-reread", "accumulate_rows")]
)
def test_mapped_memory_is_found_inside_a_struct(recorded, variant, kernel):
    found = findings(recorded(f"cuda_kernels/rows {variant}"), "zero-copy")
    assert sites(found, "rows", f"{kernel}<<<") == [1], found
    assert found[0]["figures"]["mapped_bytes"] == 1 << 20


def test_both_vectors_should_be_filled_on_the_host(recorded):
    found = findings(recorded("cuda_kernels/elementwise_fill element-wise"), "element-copies")
    assert sites(found, "elementwise_fill", "X[i] = i", "Y[i] = 2 * i") == [1, 1]
    assert all("thrust::host_vector" in finding["fix"] for finding in found)


def test_the_default_builds_jit_names_this_gpus_architecture(recorded):
    run = recorded("cuda_kernels/rows one-copy", CUDA_CACHE_DISABLE="1")
    if not any(phase["phase"] == "JIT" for phase in run.json["startup"]):
        pytest.skip("nvcc's default architecture is this GPU's")
    found = findings(run, "slow-setup")
    assert ["-arch=sm_" in finding["fix"] for finding in found] == [True], found
