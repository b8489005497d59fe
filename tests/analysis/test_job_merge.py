"""Several processes' recordings as one job."""

import harness
import pytest
from harness import MS, US
from synthetic import Process
from synthetic.reading import cause_of, exactly, shares, stall_at

OWN = 6 * US
WAIT = 50
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
DAY_NS = 86_400_000 * MS


def make_rank(rank, wait_ns, kernel="step", steps=1, **options):
    options = {"host": f"n{rank}", "pid": 100, "world_size": 4} | options
    process = Process(rank=rank, **options)
    for at in range(1000 * MS, (steps + 1) * 1000 * MS, 1000 * MS):
        process.launch(kernel, at - 10 * US, ends=at + wait_ns - OWN, site=10)
        process.copy(at, at + wait_ns, site=WAIT)
    return process


def report_of(folder, processes):
    for process in processes:
        process.write(folder)
    return harness.report(folder)


def ranks_waiting(waits_ms, **options):
    return [make_rank(rank, wait_ms * MS, **options) for rank, wait_ms in enumerate(waits_ms)]


def test_ranks_merge_by_site_and_are_listed_in_order(tmp_path):
    ranks = [make_rank(rank, (10 + rank) * MS, host=f"n{9 - rank}") for rank in range(4)]
    result = report_of(tmp_path, ranks)
    assert [process["rank"] for process in result["processes"]] == [0, 1, 2, 3]
    stall = stall_at(result, WAIT)
    assert (stall["count"], len(stall["causes"])) == (4, 2)
    assert shares(stall) == exactly({"step": 46 * MS - 4 * OWN, "transfer": 4 * OWN})
    by_process = [(thread["process"], thread["total_ns"]) for thread in stall["threads"]]
    assert by_process == [(rank, (10 + rank) * MS) for rank in range(4)]
    assert (stall["worst"][0]["process"], stall["worst"][0]["at_ns"]) == (3, 1000 * MS)


@pytest.mark.parametrize("flags", [(), ("--from", "1500ms"), ("--last", "500ms")])
def test_the_hosts_clocks_make_no_difference(tmp_path, flags):
    for rank in range(4):
        shape = {"rank": rank, "wait_ns": (10 + rank) * MS, "steps": 3}
        make_rank(**shape).write(tmp_path / "agreed")
        make_rank(**shape, start_ns=1 + rank**3 * 30 * DAY_NS).write(tmp_path / "wild")
    agreed, wild = (harness.report(*flags, tmp_path / name) for name in ("agreed", "wild"))
    assert len(stall_at(wild, WAIT)["threads"]) == 4
    assert wild["stalls"] == agreed["stalls"]


def test_a_folder_for_each_host_reads_as_one_shared_folder(tmp_path):
    ranks = ranks_waiting([10, 20, 30, 40])
    folders = [process.write(tmp_path / process.host) for process in reversed(ranks)]
    assert harness.report(*folders)["stalls"] == report_of(tmp_path / "shared", ranks)["stalls"]


def test_one_process_has_no_spread(tmp_path):
    result = report_of(tmp_path, [make_rank(-1, 10 * MS, world_size=0)])
    assert result["processes"][0]["rank"] is None
    assert stall_at(result, WAIT)["spread"] is None


@pytest.mark.parametrize(
    ("waits_ms", "odd"),
    [([50, 51, 400, 49, 52], 2), ([400, 401, 399, 20, 402], 3), ([100, 200, 300, 400, 500], None)],
)
def test_the_spread_names_a_rank_far_from_all_others(tmp_path, waits_ms, odd):
    spread = stall_at(report_of(tmp_path, ranks_waiting(waits_ms, world_size=5)), WAIT)["spread"]
    expected = [wait_ms * MS for wait_ms in sorted(waits_ms)[::2]]
    assert [spread["min_ns"], spread["median_ns"], spread["max_ns"]] == expected
    assert spread["odd_process"] == odd


def test_ranks_that_never_made_a_call_count_as_zero(tmp_path):
    ranks = ranks_waiting([10] * 4)
    ranks[0].copy(2000 * MS, 2100 * MS, size=1 << 30, site=60)
    spread = stall_at(report_of(tmp_path, ranks), 60)["spread"]
    assert (spread["min_ns"], spread["median_ns"], spread["max_ns"]) == (0, 0, 100 * MS)
    assert (spread["odd_process"], spread["odd_ns"]) == (0, 100 * MS)


def test_ranks_on_one_gpu_are_named(tmp_path):
    gpus = ["a", "b", "a", "c"]
    ranks = [make_rank(n, 10 * MS, host="n1", pid=100 + n, gpu=gpu) for n, gpu in enumerate(gpus)]
    result = report_of(tmp_path, ranks)
    (shared,) = result["shared_gpus"]
    assert (shared["host"], shared["processes"]) == ("n1", [0, 2])
    assert shared["uuid"] == result["processes"][0]["devices"][0]["uuid"]


def test_processes_that_took_turns_on_a_gpu_did_not_share_it(tmp_path):
    turns = [
        make_rank(-1, 10 * MS, host="n1", pid=100 + n, gpu="a", start_ns=(n + 1) * DAY_NS)
        for n in range(2)
    ]
    assert report_of(tmp_path, turns)["shared_gpus"] == []


def test_kernels_of_an_unknown_communicator_are_added_up_and_accuse_nobody(tmp_path):
    waits_ms = [90, 90, 5, 90]
    result = report_of(tmp_path, ranks_waiting(waits_ms, kernel=ALL_REDUCE, steps=10))
    assert cause_of(stall_at(result, WAIT), "kernel")["communication"]
    (collective,) = result["collectives"]
    assert (collective["name"], collective["site"]["line"]) == (ALL_REDUCE, 10)
    assert (collective["count"], collective["last_process"]) == (10, None)
    assert collective["mean_ns"] == pytest.approx(10 * MS * sum(waits_ms) / 4, rel=0.01)
    assert result["stragglers"] == []


def test_a_rank_that_hangs_is_named_among_those_that_finished(tmp_path):
    *finished, hung = ranks_waiting([10] * 4)
    hung.launch(ALL_REDUCE, 2000 * MS)
    hung.sync_context(2001 * MS, None)
    hung.heartbeat(9001 * MS)
    hung.write(tmp_path, end=None)
    result = report_of(tmp_path, finished)
    assert [process["complete"] for process in result["processes"]] == [True, True, True, False]
    (waiting,) = result["waiting"]
    assert (waiting["process"], waiting["on"]["name"]) == (3, ALL_REDUCE)
