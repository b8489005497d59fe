"""Recordings, one folder for each format version. Most were made on an H200.

They stay as they are: every later version must read them. Their lines are those of the sources at
the time, and each scenario's truth.jsonl is what its kernels' own clocks said.
"""

import json
import shutil

import harness
import pytest
from harness import MS
from scenario_truth import Judge, Outcome

SAMPLES = harness.SOURCE / "tests/fixtures/recordings"
# From the simulated driver: a script that launches at line 10 and copies back at line 11.
SIMULATED = {"v1/killed_python", "v1/long_job", "v1/shared_gpu"}
# Likewise, but of programs/nvtx_script.c, with the words that their tests give.
SIMULATED |= {"v1/steps", "v2/steps", "v2/overlapping_ranges", "v2/long_job"}
ALL = {str(path.parent.relative_to(SAMPLES)) for path in SAMPLES.glob("*/*/*.sbr*")}
FROM_A_GPU = sorted(ALL - SIMULATED)


@pytest.fixture
def sample(tmp_path):
    """A copy, because a report may save symbols into its folder."""
    return lambda name: shutil.copytree(SAMPLES / name, tmp_path / "recording")


def only_stall(result, file, line, call):
    (stall,) = (s for s in harness.stalls_at(result, file, line) if s["call"] == call)
    return stall


@pytest.mark.parametrize("name", FROM_A_GPU)
def test_each_opens_whole_without_its_binaries(sample, name):
    result = harness.report(sample(name))
    assert [process["complete"] for process in result["processes"]] == [True]
    assert [note for note in result["notes"] if note["id"] != "try-cupti"] == []
    assert all(stall["site"]["line"] for stall in result["stalls"])
    assert harness.cause_ns(result["stalls"], "unexplained") == 0


@pytest.mark.parametrize(
    ("name", "source"),
    [("event_chain", "marks"), ("legacy_stream", "marks"), ("graph_with_cupti", "cupti")],
)
def test_shares_agree_with_the_kernels_own_clocks(sample, name, source):
    folder = sample(f"v1/{name}")
    truths = [json.loads(line) for line in (folder / "truth.jsonl").read_text().splitlines()]
    Judge(
        Outcome(harness.Run(folder, "", "", harness.report(folder)), "gpu", source, truths)
    ).verdict()


def test_the_copy_back_waited_for_the_bodies(sample):
    copy = only_stall(harness.report(sample("v1/nbody")), "nbody.cu", 111, "cuMemcpyDtoH")
    kernel = copy["causes"][0]
    assert (copy["count"], kernel["name"], kernel["site"]["line"]) == (10, "move_bodies", 109)
    assert kernel["geometry"]["block"] == [1, 1, 1]
    # The program's own timer gave 468.85 ms for each copy.
    assert kernel["ns"] / 10 == pytest.approx(468.85 * MS, rel=0.002)
    assert 0 < harness.cause_ns([copy], "transfer") < MS


def test_the_second_copy_is_no_slower_than_the_first(sample):
    result = harness.report(sample("v1/copy_after_atomics"))
    before, after = (
        only_stall(result, "copy_after_atomics.cu", line, "cudaMemcpyAsync") for line in (52, 61)
    )
    assert (before["via"], after["via"]) == ("thrust::copy", "thrust::copy")
    assert after["causes"][0]["name"].startswith("swap_tokens(")
    assert after["causes"][0]["site"]["line"] == 55
    assert after["copies"][0]["own_ns"] == pytest.approx(before["copies"][0]["own_ns"], rel=0.2)


def test_rows_that_one_call_can_copy(sample):
    result = harness.report(sample("v1/rows"))
    assert only_stall(result, "rows.cu", 84, "cudaMemcpy")["count"] == 3200
    assert "cudaMemcpy2D(dst, 256, src, 512, 256, 64, " in result["findings"][0]["fix"]


def test_a_killed_script_s_unpacked_segment(sample):
    result = harness.report(sample("v1/killed_python"))
    assert not result["processes"][0]["complete"]
    (waiting,) = result["waiting"]
    assert (waiting["site"]["line"], waiting["via"]) == (15, "gpulib.synchronize")
    assert (waiting["on"]["name"], waiting["on"]["site"]["line"]) == ("stuck", 13)
    copy = only_stall(result, "train.py", 11, "cuMemcpyDtoH")
    assert copy["count"] == 10
    assert harness.cause_ns([copy], "kernel", "forward") == pytest.approx(200 * MS, rel=0.01)


def test_a_long_job_s_summary_and_the_detail_behind_its_checkpoint(sample):
    folder = sample("v1/long_job")
    whole = harness.report(folder)
    assert only_stall(whole, "train.py", 11, "cuMemcpyDtoH")["count"] == 150_000
    assert whole["processes"][0]["complete"]
    assert "avoidable-sync" in [finding["rule"] for finding in whole["findings"]]

    kept = harness.report("--last", "1h", folder)
    copy = only_stall(kept, "train.py", 11, "cuMemcpyDtoH")
    assert 1000 < copy["count"] < 150_000
    assert (copy["causes"][0]["name"], copy["causes"][0]["site"]["line"]) == ("forward", 10)
    assert "detail-dropped" in [note["id"] for note in kept["notes"]]


def test_the_count_of_other_processes_on_the_gpu(sample):
    """The mock of NVML listed three processes."""
    result = harness.report(sample("v1/shared_gpu"))
    (finding,) = (each for each in result["findings"] if each["rule"] == "shared-gpu")
    assert finding["figures"] == {"other_processes": 2, "device": 0}
    assert only_stall(result, "train.py", 11, "cuMemcpyDtoH")["count"] == 10


def test_marks_find_the_gpu_about_as_busy_with_empty_kernels_as_cupti_does(sample):
    folder = sample("v2/empty_kernels")
    by_marks, by_cupti = (
        harness.report(folder, *flags)["processes"][0]["account"]
        for flags in (["--source", "marks"], [])
    )
    whole_ns = by_cupti["gpu_busy_ns"] + by_cupti["gpu_idle_ns"]
    assert by_cupti["gpu_busy_ns"] / whole_ns == pytest.approx(0.108, abs=0.001)
    assert by_marks["gpu_busy_ns"] / whole_ns == pytest.approx(0.108, abs=0.05)


def test_shared_marks_and_the_groups_that_ran_long(sample):
    """short_launches long_then_wait"""
    result = harness.report(sample("v2/shared_marks"))
    assert result["processes"][0]["marks"] < result["kernel_summary"]["count"] / 2
    wait = max(result["stalls"], key=lambda stall: stall["total_ns"] * (stall["count"] == 5))
    causes = [cause for cause in wait["causes"] if cause["ns"] > MS]
    assert sum(cause["ns"] for cause in causes) == pytest.approx(300 * MS, rel=0.01)
    assert all("second" in cause["name"] for cause in causes)
    assert any(cause["name"].startswith("one of: ") for cause in causes)
    slow = [step["causes"][0] for step in result["steps"]["slow"] if step["ns"] > 50 * MS]
    assert [(cause["kind"], "second" in cause["name"]) for cause in slow] == [("kernel", True)] * 5


def waits_by_range(result):
    (wait,) = (stall for stall in result["stalls"] if stall["call"] == "cuCtxSynchronize")
    return {each["name"]: each["count"] for each in wait["ranges"]}


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_name_for_each_step(sample, version):
    """init push=train repeat=100 'push=step {}' push=forward launch=k pop sync pop done pop"""
    folder = sample(f"{version}/steps")
    assert waits_by_range(harness.report(folder)) == {"train/step *": 100}
    assert waits_by_range(harness.report("--range", "step 77", folder)) == {"train/step 77": 1}


def test_overlapping_ranges_in_a_killed_program_s_segment(sample):
    """init start=a sync start=b sync end=0 domain=lib push=c sync pop sync kill"""
    result = harness.report(sample("v2/overlapping_ranges"))
    assert waits_by_range(result) == {"a": 1, "a/b": 1, "b/c": 1, "b": 1}


def test_the_ranges_that_a_checkpoint_carries(sample):
    """init start=job push=train repeat=60000 'push=step {}' launch=k sync pop done"""
    folder = sample("v2/long_job")
    assert waits_by_range(harness.report(folder)) == {"job/train/step *": 60_000}
    last = harness.report("--range", "step 59999", folder)
    assert waits_by_range(last) == {"job/train/step 59999": 1}
    assert "detail-dropped" in [note["id"] for note in last["notes"]]
