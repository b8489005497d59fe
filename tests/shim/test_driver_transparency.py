"""The program gets from CUDA what it would have got without the shim, whatever the driver does."""

import collections
import re

import harmless
import harness
import pytest
from harmless import QUICK, TRIAL, notes, preloaded, succeed, trial, waited_ms

ILLEGAL_ADDRESS = "700"
MAX_MARKS = 16384

DRIVER_HEADER = harness.SOURCE / "shim" / "driver.h"
OWN_CALLS = DRIVER_HEADER.exists() and re.findall(r'"(cu[A-Za-z]+)', DRIVER_HEADER.read_text())
# What the report must say when one of these fails. The others cost only a detail, such as a name.
LOSSES = {
    "cuCtxGetCurrent": "marks-skipped",
    "cuCtxGetDevice": "marks-skipped",
    "cuCtxPushCurrent": "marks-skipped",
    "cuEventCreate": "marks-skipped",
    "cuEventQuery": "device-fault",
    "cuEventRecord": "marks-skipped",
    "cuStreamGetCtx": "marks-skipped",
    "cuStreamGetId": "marks-skipped",
    "cuStreamIsCapturing": "marks-skipped",
    "cuThreadExchangeStreamCaptureMode": "no-watcher",
}


def counts_in(path):
    return {name: int(count) for name, count in map(str.split, path.read_text().splitlines())}


@pytest.mark.gpu_quick
def test_results_codes_errno_dlerror_and_sticky_errors_are_unchanged(driver, tmp_path):
    def transcript(env):
        lines = [line.split("|") for line in succeed(TRIAL, "results", env=env).stdout.splitlines()]
        # A real driver's own system calls leave errno differently from run to run.
        varies = ("0", "600", ILLEGAL_ADDRESS) if driver == "gpu" else ()
        return [line[:2] + line[3:] if line[1:] and line[1] in varies else line for line in lines]

    fault = {"SIMCUDA_FAULT_KERNEL": "faulty"}
    plain = transcript(harness.environment(driver, **QUICK, **fault))
    assert ["words 77 77 3 4"] in plain
    assert [line[1] for line in plain[-4:]] == [ILLEGAL_ADDRESS] * 4
    assert transcript(preloaded(tmp_path, driver=driver, **fault)) == plain
    assert "ILLEGAL_ADDRESS" in notes(harness.report(tmp_path))["device-fault"]


@pytest.mark.gpu_quick
def test_a_global_capture_survives_a_wait_in_another_thread(driver, tmp_path):
    result = trial(tmp_path, "capture", driver=driver)
    assert waited_ms(result, "second") > 50
    assert harness.cause_ns(result["stalls"], "graph", "third") > 30 * harness.MS


@pytest.mark.gpu_quick
def test_a_legacy_launch_beside_a_capture_fails_or_is_marked(driver, tmp_path):
    succeed(TRIAL, "legacy_launch_beside_capture", env=harness.environment(driver))
    result = trial(tmp_path, "legacy_launch_beside_capture", driver=driver)
    assert 100 < waited_ms(result, "second") < 350


def test_empty_work_in_the_legacy_stream_leaves_a_capture_as_it_would(driver, tmp_path):
    plain = succeed(TRIAL, "empty_work_beside_capture", env=harness.environment(driver)).stdout
    assert len(plain.splitlines()) == 2
    env = preloaded(tmp_path, driver=driver)
    assert succeed(TRIAL, "empty_work_beside_capture", env=env).stdout == plain


@pytest.mark.gpu_quick
def test_a_stream_that_waits_for_the_host_does_not_deadlock(driver, tmp_path):
    assert harmless.calls(trial(tmp_path, "host_releases_stream", driver=driver), "cuEventQuery")


@pytest.mark.gpu
@pytest.mark.gpu_quick
def test_a_kernel_that_waits_for_the_host_does_not_deadlock(tmp_path):
    assert harmless.calls(trial(tmp_path, "host_releases_kernel", driver="gpu"), "cuEventQuery")


@pytest.mark.parametrize("call", sorted(set(OWN_CALLS or [])))
@pytest.mark.parametrize("successes", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_call_of_the_shims_own_fails(call, successes, tmp_path):
    # The shim asks for an error's name only after another call has failed.
    failing = call + ",cuEventQuery" * (call == "cuGetErrorName")
    trouble = {"SIMCUDA_FAIL": failing, "SIMCUDA_FAIL_AFTER": successes}
    plain = succeed(TRIAL, "every_own_call", env=harness.environment(**QUICK, **trouble))
    env = preloaded(tmp_path, SIMCUDA_COUNTS=tmp_path / "counts", **trouble)
    under = succeed(TRIAL, "every_own_call", env=env)
    assert (under.stdout, under.stderr) == (plain.stdout, "")
    assert call in counts_in(tmp_path / "counts"), "the trial does not make the shim call this"

    result = harness.report(tmp_path)
    assert result["processes"][0]["complete"]
    if call in LOSSES and not successes:
        assert LOSSES[call] in notes(result)
    elif not set(LOSSES.values()) & set(notes(result)):
        assert waited_ms(result, "", "cuMemcpyDtoH") > 0


def test_a_reused_handle_is_a_new_kernel_or_stream(tmp_path):
    result = trial(tmp_path, "reused_handles")
    assert min(waited_ms(result, "before"), waited_ms(result, "after")) > 100


def test_a_green_context_is_part_of_its_primary_one_and_may_end_it(tmp_path):
    result = trial(tmp_path, "green_context")
    assert min(waited_ms(result, name, "cuCtxSynchronize") for name in ("second", "reborn")) > 100


def test_a_reset_that_is_not_recorded_still_ends_the_use_of_its_events(tmp_path):
    assert waited_ms(trial(tmp_path, "nested_reset"), "reborn") > 100


@pytest.mark.slow
def test_a_query_that_outlasts_its_context_is_the_last_one_there(tmp_path):
    result = trial(tmp_path, "end_during_hung_query", SIMCUDA_HUNG_QUERY_MS=2700)
    assert result["processes"][0]["complete"]


def test_threads_that_retain_and_release_at_once_get_no_dead_event(tmp_path):
    assert waited_ms(trial(tmp_path, "racing_retains", 300), "last") > 100


def test_a_reset_ends_the_primary_context_and_not_one_like_it(tmp_path):
    assert waited_ms(trial(tmp_path, "reset_beside_unseen_context"), "last") > 100


def test_a_capture_that_begins_while_a_copy_waits_gets_no_mark(tmp_path):
    assert waited_ms(trial(tmp_path, "capture_during_copy"), "first") > 300


def test_a_kernels_first_use_is_recorded_in_each_context(tmp_path):
    result = trial(tmp_path, "second_device", 8, SIMCUDA_DEVICES=8)
    # Now and then two contexts are taken for one.
    assert 4 <= harmless.calls(result, "cuKernelGetFunction") <= 8


def test_the_watcher_does_not_spin_for_a_program_that_chose_to_block(tmp_path):
    env = preloaded(tmp_path, SIMCUDA_COUNTS=tmp_path / "counts")
    elapsed_us = int(succeed(TRIAL, "blocking_sync", env=env).stdout)
    assert counts_in(tmp_path / "counts")["cuEventQuery"] < elapsed_us / 10


def test_marks_are_bounded_and_skipping_them_is_reported(tmp_path):
    result = trial(tmp_path, "too_many_pending", SIMCUDA_COUNTS=tmp_path / "counts")
    assert counts_in(tmp_path / "counts")["cuEventCreate"] == MAX_MARKS
    assert "too many were pending" in notes(result)["marks-skipped"]


def test_a_stream_takes_marks_from_other_pools_at_the_limit(tmp_path):
    trial(tmp_path, "marks_in_other_pools", SIMCUDA_COUNTS=tmp_path / "counts")
    counts = counts_in(tmp_path / "counts")
    assert counts["cuEventCreate"] == MAX_MARKS
    assert counts["cuEventRecord"] >= MAX_MARKS + 500


@pytest.mark.gpu_quick
def test_memory_is_pinned_only_while_it_is_registered(driver, tmp_path):
    result = trial(tmp_path, "pinned_meanwhile", driver=driver)
    copied = collections.Counter()
    for stall in result["stalls"]:
        for copies in stall["copies"] if stall["call"] == "cuMemcpyDtoH" else []:
            copied[copies["destination"]] += copies["count"]
    assert copied == {"pageable": 7, "pinned": 3}


def test_marks_are_reused(tmp_path):
    settings = {"SIMCUDA_COUNTS": tmp_path / "counts", "STALLBLAME_MARK_ALL": 1}
    result = trial(tmp_path, "steady", 3 * MAX_MARKS, **settings)
    counts = counts_in(tmp_path / "counts")
    assert counts["cuEventCreate"] <= MAX_MARKS < counts["cuEventRecord"], notes(result)


def with_cupti(folder, name="one_stall", trouble="", library=None):
    mock = harmless.library("mock_cupti")
    settings = {"STALLBLAME_CUPTI": 1, "STALLBLAME_CUPTI_LIBRARY": library or mock}
    return trial(folder, name, after=[mock], MOCK_CUPTI=trouble, **settings)


def test_cupti_is_the_source_when_it_works(tmp_path):
    result = with_cupti(tmp_path)
    assert result["processes"][0]["source"] == "cupti"
    assert not {"cupti-unavailable", "spans-dropped"} & set(notes(result))
    assert waited_ms(result, "second") > 150


@pytest.mark.parametrize(
    ("trouble", "library", "note", "reason"),
    [
        ("", "/no/such/libcupti.so", "cupti-unavailable", "does not load"),
        ("", "libm.so.6", "cupti-unavailable", "lacks cuptiGetVersion"),
        ("too-new", None, "cupti-unavailable", "neither 12 nor 13"),
        ("busy", None, "cupti-unavailable", "another profiler"),
        ("refuses", None, "cupti-unavailable", "mock error"),
        ("garbled", None, "spans-dropped", "garbled"),
        ("drops", None, "spans-dropped", "lost"),
    ],
)
def test_marks_carry_on_when_cupti_fails(trouble, library, note, reason, tmp_path):
    result = with_cupti(tmp_path, trouble=trouble, library=library)
    assert reason in notes(result)[note]
    assert waited_ms(result, "second") > 150


def test_cupti_is_left_alone_in_a_child_and_given_up_to_another_profiler(tmp_path):
    result = with_cupti(tmp_path, "rival_profiler")
    assert "cupti-taken" in notes(result)
    assert min(waited_ms(result, "second"), waited_ms(result, "third")) > 100


def test_another_tools_nvtx_slot_is_left_to_it_and_reported(tmp_path):
    result = trial(tmp_path, "one_stall", NVTX_INJECTION64_PATH="/other/tool.so")
    assert "/other/tool.so" in notes(result)["nvtx-taken"]
