"""Who holds a job up, on made-up jobs whose ranks each have a clock of their own."""

import json

import pytest
from rank_reports import blamed, report, text
from synthetic import SCRIPT, BlockedOn, Frame, Process, nccl
from synthetic.jobs import MS, TRANSFER_NS, play
from synthetic.nccl import Kind

HOST, EXTRA, KERNEL, FIRST, SECOND, WAIT = 10, 11, 20, 30, 31, 40
STEPS = 12
LOADER = Frame("/env/site-packages/torch/utils/data/dataloader.py", 700, "__next__")


def stepping(before, steps=STEPS, kernel_ns=5 * MS, **collective):
    def program(rank):
        for step in range(steps):
            rank.host(MS, HOST)
            before(rank, step)
            rank.kernel("step", kernel_ns, KERNEL)
            rank.collective(FIRST, **collective)
            rank.synchronize(WAIT)

    return program


def sleeping(ms_by_rank):
    return lambda rank, _: (
        rank.number in ms_by_rank and rank.host(ms_by_rank[rank.number] * MS, EXTRA)
    )


def costs_ms(result):
    return {each["rank"]: each["cost_ns"] / MS for each in result["stragglers"]}


def test_a_late_host_is_named_with_its_line_and_its_cost(tmp_path):
    result = report(play(stepping(sleeping({2: 50})), 4, tmp_path))
    assert blamed(result) == {2: ("sleep", EXTRA)}
    (straggler,) = result["stragglers"]
    assert straggler["cost_ns"] == pytest.approx((STEPS - 1) * 50 * MS, rel=0.01)
    assert (straggler["lateness"], straggler["reason"]) == ("always", "host")
    assert (straggler["operation"], straggler["site"]["line"]) == ("AllReduce", FIRST)
    assert (straggler["held_up_count"], straggler["indirect_count"]) == (3, 0)
    assert (result["verdict"]["kind"], result["verdict"]["site"]["line"]) == ("rank", EXTRA)
    assert text(tmp_path).startswith("Rank 2 held the job up for 550 ms, 88% of the time: sleeping")
    assert {finding["rank"] for finding in result["findings"]} <= {2}

    (tmp_path / "saved.json").write_text(json.dumps(result))
    assert report(tmp_path / "saved.json") == result


def test_a_collective_is_split_into_waiting_and_transfer(tmp_path):
    size = 10_000_000
    result = report(play(stepping(sleeping({2: 50}), size=size), 4, tmp_path))
    (collective,) = result["collectives"]
    assert (collective["count"], collective["bytes"]) == (STEPS, STEPS * size)
    assert (collective["ranks"], collective["last_rank"]) == ([0, 1, 2, 3], 2)
    assert collective["transfer_ns"] == pytest.approx(STEPS * TRANSFER_NS, rel=0.01)
    assert collective["wait_ns"] == pytest.approx(STEPS * 50 * MS * 3 / 4, rel=0.03)
    assert collective["late_ns"] == pytest.approx(STEPS * 50 * MS, rel=0.03)
    assert collective["bus_bytes_per_second"] == pytest.approx(1.5 * size / 0.0005, rel=0.01)


def test_a_balanced_job_has_no_straggler(tmp_path):
    result = report(play(stepping(sleeping({})), 4, tmp_path))
    assert result["stragglers"] == result["missing"] == []
    assert result["verdict"]["kind"] == "gpu"
    assert not result["collectives"][0]["has_last_process"]


def test_an_unknown_communicator_accuses_nobody(tmp_path):
    result = report(play(stepping(sleeping({2: 50}), known=False), 4, tmp_path))
    assert (result["stragglers"], result["rank_waits"]) == ([], None)
    (collective,) = result["collectives"]
    assert (collective["count"], collective["last_rank"], collective["wait_ns"]) == (
        STEPS,
        None,
        None,
    )


@pytest.mark.parametrize("delays", [{1: 50, 3: 50}, {0: 80, 2: 40}])
def test_two_slow_ranks_are_both_named(tmp_path, delays):
    result = report(play(stepping(sleeping(delays)), 4, tmp_path))
    expected = {rank: (STEPS - 1) * ms for rank, ms in delays.items()}
    assert costs_ms(result) == pytest.approx(expected, rel=0.01)
    assert result["stragglers"][0]["all_cost_ns"] / MS == pytest.approx(
        max(expected.values()), rel=0.01
    )


def test_two_of_three_ranks_can_be_slow(tmp_path):
    result = report(play(stepping(sleeping({0: 50, 2: 50})), 3, tmp_path))
    assert blamed(result) == {0: ("sleep", EXTRA), 2: ("sleep", EXTRA)}
    assert result["verdict"]["text"].startswith("Ranks 0 and 2 held the job up for 550 ms")


@pytest.mark.parametrize("second", ["world", "column"])
def test_blame_goes_through_groups_to_where_it_ends(tmp_path, second):
    def program(rank):
        number = rank.number
        for _ in range(STEPS):
            rank.host(100 * MS if number == 2 else 5 * MS, HOST)
            rank.kernel("fill", MS // 10, KERNEL)
            rank.collective(FIRST, [number & 2, number | 1])
            rank.collective(SECOND, None if second == "world" else [number & 1, number | 2])
            rank.synchronize(WAIT)

    result = report(play(program, 4, tmp_path))
    assert blamed(result) == {2: ("sleep", HOST)}
    assert costs_ms(result)[2] == pytest.approx((STEPS - 1) * 95, rel=0.02)
    (straggler,) = result["stragglers"]
    assert (straggler["held_up_count"], straggler["indirect_count"]) == (3, second == "column")
    table = result["rank_waits"]
    middle = [table["cells"][row * len(table["columns"]) + 5] for row in range(4)]
    assert [cell["waited_for"] for cell in middle] == [2, 2, None, 2]
    assert middle[1]["wait_ns"] == pytest.approx(95 * MS, rel=0.02)


@pytest.mark.parametrize("steps", [24, pytest.param(6000, marks=pytest.mark.slow)])
def test_ranks_that_collect_garbage_in_turn(tmp_path, steps):
    def collect(rank, step):
        if step % 3 == rank.number:
            rank.collect_garbage(30 * MS, EXTRA + rank.number)

    result = report(play(stepping(collect, steps), 3, tmp_path))
    assert blamed(result) == {rank: ("gc", EXTRA + rank) for rank in range(3)}
    assert {each["lateness"] for each in result["stragglers"]} == {"in turn"}
    assert sum(costs_ms(result).values()) == pytest.approx(steps * 30, rel=0.1)
    assert result["collectives"][0]["transfer_ns"] == pytest.approx(steps * TRANSFER_NS, rel=0.02)
    assert "avoidable-sync" not in {finding["rule"] for finding in result["findings"]}
    assert "took turns" in result["verdict"]["text"]
    assert "gc.collect() in the same step" in text(tmp_path)


def test_pauses_that_all_ranks_take_together_have_no_culprit(tmp_path):
    program = stepping(lambda rank, step: step % 3 or rank.collect_garbage(30 * MS, EXTRA))
    assert report(play(program, 4, tmp_path))["stragglers"] == []


def test_one_long_pause_is_not_lost_among_the_steps(tmp_path):
    def save(rank, step):
        if (rank.number, step) == (0, 7):
            rank.host(400 * MS, EXTRA, BlockedOn.IO)

    result = report(play(stepping(save), 2, tmp_path))
    assert blamed(result) == {0: ("io", EXTRA)}
    assert (result["stragglers"][0]["lateness"], result["stragglers"][0]["late_count"]) == (
        "sometimes",
        1,
    )


def test_skew_at_start_up_is_no_straggler(tmp_path):
    def program(rank):
        rank.host(300 * MS * rank.number + MS, 1)
        for _ in range(5):
            rank.collective(2, kind=Kind.BROADCAST, waits=rank.number != 0)
        rank.host(900 * MS if rank.number == 1 else MS, 3)
        for _ in range(STEPS):
            for layer in range(4):
                rank.kernel(f"layer{layer}", 2 * MS, KERNEL)
            rank.collective(FIRST)
            rank.synchronize(WAIT)

    assert report(play(program, 4, tmp_path))["stragglers"] == []


@pytest.mark.parametrize(
    ("factors", "blocks", "reason"),
    [
        ([1.5] * 4, 1024, "slow gpu"),
        ([1.06] * 4, 1024, "slow gpu"),
        ([1, 1, 4, 1], 1024, "slow kernel"),
        ([1.5] * 4, 1536, "more work"),
    ],
)
def test_a_slow_gpu_is_told_from_uneven_work(tmp_path, factors, blocks, reason):
    def program(rank):
        for _ in range(3 * STEPS):
            for layer in range(4):
                factor, size = (factors[layer], blocks) if rank.number == 1 else (1, 1024)
                rank.kernel(f"layer{layer}", (8 + layer) * MS * factor, KERNEL + layer, size)
            rank.collective(FIRST)
            rank.synchronize(WAIT)

    result = report(play(program, 4, tmp_path))
    assert blamed(result) == {1: ("kernel", KERNEL + (2 if reason == "slow kernel" else 3))}
    assert (result["stragglers"][0]["reason"], result["stragglers"][0]["lateness"]) == (
        reason,
        "always",
    )


def test_a_wait_that_compute_hides_costs_nothing(tmp_path):
    def program(rank):
        early_ms = 30 if rank.number == 1 else 2
        for _ in range(STEPS):
            rank.kernel("early", early_ms * MS, KERNEL)
            rank.collective(FIRST, beside=True)
            rank.kernel("late", (50 - early_ms) * MS, KERNEL + 1)
            rank.join_streams()
            rank.synchronize(WAIT)

    result = report(play(program, 4, tmp_path))
    assert result["stragglers"] == []
    assert result["collectives"][0]["wait_ns"] > 200 * MS
    assert result["collectives"][0]["exposed_ns"] == 0


def test_a_rank_whose_host_is_merely_ahead_does_not_wait_for_the_others(tmp_path):
    def program(rank):
        rank.host(MS if rank.number == 0 else 40 * MS, 1)
        for _ in range(STEPS):
            rank.host(50 * MS, HOST)
            rank.kernel("step", MS, KERNEL)
            rank.collective(FIRST)
        rank.synchronize(WAIT)

    assert report(play(program, 2, tmp_path))["stragglers"] == []


@pytest.mark.parametrize("delay_ms", [8, 100])
@pytest.mark.parametrize("broadcasts", [False, True])
def test_a_slow_loader_is_blamed_and_not_the_backward_pass_after_it(tmp_path, delay_ms, broadcasts):
    def program(rank):
        for _ in range(STEPS):
            rank.host(
                (1 + delay_ms * (rank.number == 3)) * MS,
                (LOADER, Frame(SCRIPT, HOST)),
                BlockedOn.IO,
            )
            if broadcasts:
                rank.collective(SECOND, kind=Kind.BROADCAST, waits=rank.number != 0)
            rank.kernel("forward", 10 * MS, KERNEL)
            for _ in range(4):
                rank.kernel("backward", 5 * MS, KERNEL + 1)
                rank.collective(FIRST, beside=True)
            rank.join_streams()
            rank.synchronize(WAIT)

    result = report(play(program, 4, tmp_path))
    assert blamed(result) == {3: ("io", HOST)}
    assert result["stragglers"][0]["causes"][0]["activity"] == "data loading"
    assert costs_ms(result)[3] == pytest.approx((STEPS - 1) * delay_ms, rel=0.15)


def pipeline(stage_ms, steps=4, batches=4):
    def program(rank):
        for _ in range(steps):
            for direction in (1, -1):
                before, after = rank.number - direction, rank.number + direction
                for _ in range(batches):
                    if 0 <= before < rank.size:
                        rank.receive(before, FIRST)
                    rank.kernel("stage", stage_ms[rank.number] * MS, KERNEL)
                    if 0 <= after < rank.size:
                        rank.send(after, SECOND)
            rank.collective(SECOND + 1)
            rank.synchronize(WAIT)

    return program


@pytest.mark.parametrize(
    ("stage_ms", "slow"),
    [([10] * 4, []), ([5, 10, 10, 10], []), ([10, 10, 20, 10], [2]), ([10, 10, 20, 20], [2, 3])],
)
def test_a_pipeline_has_a_culprit_only_if_a_stage_is_slow(tmp_path, stage_ms, slow):
    result = report(play(pipeline(stage_ms), 4, tmp_path))
    assert blamed(result) == dict.fromkeys(slow, ("kernel", KERNEL))
    assert any(each["has_last_process"] for each in result["collectives"]) == bool(slow)


@pytest.mark.parametrize("slow", [None, 0, 3])
def test_a_pipeline_that_alternates_forward_and_backward(tmp_path, slow):
    def run_batch(rank, direction, ms):
        if 0 <= rank.number - direction < rank.size:
            rank.receive(rank.number - direction, FIRST)
        rank.kernel("stage", ms * MS * (1.5 if rank.number == slow else 1), KERNEL)
        if 0 <= rank.number + direction < rank.size:
            rank.send(rank.number + direction, SECOND, waits=False)

    def program(rank, batches=6):
        ahead = rank.size - 1 - rank.number
        for _ in range(4):
            for batch in range(batches + ahead):
                if batch < batches:
                    run_batch(rank, 1, 10)
                if batch >= ahead:
                    run_batch(rank, -1, 20)
            rank.synchronize(WAIT)

    assert list(blamed(report(play(program, 4, tmp_path)))) == ([] if slow is None else [slow])


def test_the_gpus_of_one_process_are_ranks_of_their_own(tmp_path):
    process = Process()
    streams = [process.stream(context=process.context(device)) for device in range(3)]
    members = [nccl.Communicator(7, 3, place) for place in range(3)]
    for step in range(STEPS):
        at, ends = (1 + 50 * step) * MS, (45 + 50 * step) * MS
        for place, stream in enumerate(streams):
            at += MS // 50
            ready = ends - MS if place == 1 else at + 10 * MS
            process.launch("step", at, ends=ready, stream=stream, site=KERNEL)
            options = {"ends": ends, "stream": stream, "site": FIRST}
            nccl.enqueue(process, members[place], Kind.ALL_REDUCE, at + MS // 100, **options)
        process.sync_stream(at + MS, ends + 5000, stream=streams[0], site=WAIT)
    assert blamed(report(process.write(tmp_path))) == {1: ("kernel", KERNEL)}
    assert text(tmp_path).startswith("Rank 1 held the job up")


@pytest.mark.parametrize(("late", "has_native_stacks"), [(None, True), (2, True), (2, False)])
def test_ranks_that_wait_in_mpi_are_seen_by_their_samples(tmp_path, late, has_native_stacks):
    script = tmp_path / "job.py"
    script.write_text("from mpi4py import MPI" + "\n" * (FIRST - 1) + "MPI.COMM_WORLD.Barrier()\n")

    def program(rank):
        rank.host(200 * MS * rank.number + MS, 1)
        rank.mpi_barrier(2)
        for _ in range(STEPS):
            rank.kernel("step", 5 * MS, KERNEL)
            rank.synchronize(WAIT)
            rank.host(50 * MS if rank.number == late else MS, HOST, blocked_on=None)
            rank.mpi_barrier(FIRST if has_native_stacks else Frame(str(script), FIRST))

    result = report(play(program, 4, tmp_path / "job"))
    assert blamed(result) == ({late: ("compute", HOST)} if late else {})
    if late:
        (straggler,) = result["stragglers"]
        assert (straggler["operation"], straggler["site"]["line"]) == (None, FIRST)
        assert straggler["cost_ns"] == pytest.approx((STEPS - 2) * 49 * MS, rel=0.15)
        assert result["verdict"]["kind"] == "rank"


def test_a_shared_gpu_does_not_displace_the_answer(tmp_path):
    play(stepping(sleeping({2: 50})), 4, tmp_path, gpu="one", host="n1", start_ns=10**12)
    report_text = text(tmp_path)
    assert report_text.startswith("Rank 2 held the job up")
    assert "share one GPU" in report_text


def test_processes_without_a_rank_go_by_their_place_in_the_communicator(tmp_path):
    result = report(play(stepping(sleeping({2: 50})), 4, tmp_path, rank=-1, world_size=0))
    assert blamed(result) == {2: ("sleep", EXTRA)}


def test_nobody_is_blamed_for_a_rank_that_was_not_recorded(tmp_path):
    result = report(play(stepping(sleeping({2: 50})), 4, tmp_path, unrecorded=[2]))
    assert result["stragglers"] == []
    assert result["collectives"][0]["bus_bytes_per_second"] is None
