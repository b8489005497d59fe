"""Programs that invite a wrong answer get the true one, and their mended forms get none."""

import pytest
from blame import Source, after_startup_ns, kind_ns, verdict
from harness import MS

pytestmark = [pytest.mark.gpu, pytest.mark.gpu_quick]

SOURCE = Source("tests/gpu/pitfalls.cu")


@pytest.fixture
def case(recorded):
    return lambda name, **options: recorded(f"tests/gpu/pitfalls {name}", **options)


def findings(run, rule):
    return [finding for finding in run.json["findings"] if finding["rule"] == rule]


def headline(run):
    return " ".join(verdict(run).split())


@pytest.mark.parametrize("flags", [(), ("--cupti",)])
def test_a_kernel_that_was_loaded_late_could_not_start(case, flags):
    run = case("late-load", flags=flags)
    (finding,) = findings(run, "lazy-loading")
    assert SOURCE.holds(finding["site"], "site: late-load")
    assert finding["stake_ns"] > 250 * MS
    assert "raise_flag was loaded lazily" in headline(run)
    assert "innocent" not in run.text
    assert "shared the GPU" not in run.text


@pytest.mark.parametrize(
    ("name", "env"), [("early-load", {}), ("late-load", {"CUDA_MODULE_LOADING": "EAGER"})]
)
def test_either_fix_for_lazy_loading_works(case, name, env):
    run = case(name, **env)
    assert findings(run, "lazy-loading") == []
    assert kind_ns(run.json["stalls"], "kernel") < 100 * MS


@pytest.mark.parametrize("flags", [(), ("--cupti",)])
def test_too_many_streams_need_more_queues(case, flags):
    (finding,) = findings(case("many-streams", flags=flags), "slow-setup")
    assert "CUDA_DEVICE_MAX_CONNECTIONS=32" in finding["fix"]


def test_more_queues_end_the_wait_and_the_advice(case):
    few, many = case("many-streams"), case("many-streams", CUDA_DEVICE_MAX_CONNECTIONS="32")
    assert findings(many, "slow-setup") == []
    assert kind_ns(many.json["stalls"], "kernel") < kind_ns(few.json["stalls"], "kernel") / 2


def test_an_untouched_array_need_not_travel(case):
    run = case("round-trip")
    (finding,) = findings(run, "round-trip")
    assert SOURCE.holds(finding["site"], "site: round-trip")
    assert findings(run, "pageable-copy") == []


def test_an_array_that_the_host_changes_has_to_travel(case):
    assert findings(case("changed-on-host"), "round-trip") == []


def test_a_mapped_file_is_not_told_to_be_pinned(case):
    run = case("mapped-file")
    assert findings(run, "pageable-copy") == []
    (copies,) = SOURCE.stall(run, "site: file", "cudaMemcpy")["copies"]
    is_slow = copies["bytes_per_second"] < 2e9
    assert copies["file_ns"] > copies["own_ns"] / 2 or not is_slow


def test_a_wait_for_the_sake_of_timing_is_no_saving(case):
    assert findings(case("timed-by-events"), "avoidable-sync") == []


def test_a_graphs_launch_waits_for_its_pageable_download(case):
    run = case("graph-download")
    launches = [SOURCE.stall(run, "site: graph-download", "cudaGraphLaunch")]
    assert kind_ns(launches, "graph") > 0.8 * after_startup_ns(launches) > 100 * MS
    assert not run.json["gpu_starved"]


def test_a_pageable_download_holds_up_another_thread(case):
    run = case("pageable-holder")
    (finding,) = findings(run, "held-by-thread")
    assert SOURCE.holds(finding["site"], "site: holder")
    # The driver holds the other thread up in only some of the steps.
    assert kind_ns(run.json["stalls"], "thread") > 15 * MS
    assert kind_ns(run.json["stalls"], "unexplained") < 15 * MS


def test_a_pinned_download_holds_up_nobody(case):
    assert kind_ns(case("pinned-holder").json["stalls"], "thread") < 15 * MS


def test_memory_that_is_mapped_in_each_turn_is_an_allocation_loop(case):
    found = findings(case("remapped"), "alloc-in-loop")
    for marker in ("site: create", "site: map"):
        assert sum(SOURCE.holds(finding["site"], marker) for finding in found) == 1, found


def test_atomics_that_a_block_has_combined_get_no_hint(case):
    run = case("combined-atomics")
    assert kind_ns(run.json["stalls"], "kernel") > MS
    assert findings(run, "kernel-atomics") == []


def test_a_kernel_that_died_gets_no_advice(case):
    run = case("dying-kernel")
    assert len(run.json["faults"]) == 1
    assert [finding for finding in run.json["findings"] if finding["subject"]] == []


@pytest.mark.parametrize(
    ("variable", "value", "fix"),
    [
        ("CUDA_CACHE_DISABLE", "1", "unset CUDA_CACHE_DISABLE"),
        ("CUDA_CACHE_PATH", "/dev/null/cache", "set CUDA_CACHE_PATH"),
        ("CUDA_FORCE_PTX_JIT", "1", "unset CUDA_FORCE_PTX_JIT"),
    ],
)
def test_a_jit_that_no_cache_keeps_names_the_reason(recorded, variable, value, fix):
    run = recorded("tests/gpu/pitfalls_as_ptx combined-atomics", **{variable: value})
    (finding,) = findings(run, "slow-setup")
    assert fix in finding["fix"]


def test_a_cache_that_is_too_small_is_told_from_one_that_works(recorded, tmp_path):
    command = "tests/gpu/pitfalls_as_ptx combined-atomics"
    small = recorded(command, CUDA_CACHE_PATH=tmp_path / "small", CUDA_CACHE_MAXSIZE="100")
    large = recorded(command, CUDA_CACHE_PATH=tmp_path / "large", CUDA_CACHE_MAXSIZE="100000000")
    assert ["CUDA_CACHE_MAXSIZE" in each["fix"] for each in findings(small, "slow-setup")] == [True]
    assert not any("every start" in each["evidence"] for each in findings(large, "slow-setup"))
