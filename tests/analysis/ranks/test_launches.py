"""Launches that carry several operations, and reports on a part of a run."""

import pytest
from rank_reports import blamed, report
from synthetic import QUICK_NS, BlockedOn, Process, nccl
from synthetic.jobs import MS, play
from synthetic.nccl import Flag, Kind

HOST, KERNEL, COLLECTIVE, WAIT = 10, 20, 30, 40
RANKS, STEPS, STEP_NS, LATE = 3, 10, 60 * MS, 1


def write_ranks(folder, add_step, cupti=False):
    for rank in range(RANKS):
        process = Process(f"n{rank}", rank=rank, world_size=RANKS, start_ns=(rank + 1) * 10**13)
        member = nccl.Communicator(7, RANKS, rank)
        if cupti:
            process.use_cupti()
        for step in range(1, STEPS + 1):
            begins, ends = step * STEP_NS, (step + 1) * STEP_NS - MS
            call = add_step(process, member, begins, ends)
            process.sync_stream(call.until + QUICK_NS, ends + QUICK_NS, site=WAIT)
        process.write(folder)
    return folder


def test_sends_to_every_member_are_one_all_to_all(tmp_path):
    def add_step(process, member, at, ends):
        if member.rank == LATE:
            process.sample(at, at + 50 * MS, site=HOST, blocked_on=BlockedOn.SLEEP, every=10 * MS)
            at += 50 * MS
        operations = [
            nccl.enter(
                process, member, kind, at, size=300 * (member.rank + 1), peer=peer, site=COLLECTIVE
            )
            for peer in range(RANKS)
            for kind in (Kind.SEND, Kind.RECEIVE)
        ]
        call = process.launch(nccl.kernel_name(Kind.SEND), at, ends=ends, site=COLLECTIVE)
        nccl.carry(process, call, *operations)
        nccl.leave(process, call.until)
        return call

    result = report(write_ranks(tmp_path, add_step))
    assert (blamed(result), result["missing"]) == ({LATE: ("sleep", HOST)}, [])
    assert [(each["operation"], each["count"]) for each in result["collectives"]] == [
        ("AllToAll", STEPS)
    ]


@pytest.mark.parametrize("cupti", [False, True])
def test_a_slow_kernel_in_a_graph_shows_only_with_cupti(tmp_path, cupti):
    def add_step(process, member, at, ends):
        reduction = nccl.kernel_name(Kind.ALL_REDUCE)
        operation = nccl.enter(
            process, member, Kind.ALL_REDUCE, at, size=4096, site=COLLECTIVE, flags=Flag.REPLAYED
        )
        call = process.graph(["step", reduction], at, ends=ends, site=KERNEL)
        nccl.carry(process, call, operation)
        computed = at + (55 if member.rank == LATE else 5) * MS
        if cupti:
            process.activity(call, call.until, computed, name="step")
            process.activity(call, computed, ends, name=reduction)
        return call

    result = report(write_ranks(tmp_path, add_step, cupti))
    assert blamed(result) == ({LATE: ("kernel", KERNEL)} if cupti else {})
    (collective,) = result["collectives"]
    assert collective["site"]["line"] == COLLECTIVE
    assert bool(collective["bus_bytes_per_second"]) == cupti


@pytest.mark.parametrize(
    ("flags", "late"), [([], {0, 2}), (["--to", "600ms"], {0}), (["--last", "600ms"], {2})]
)
def test_a_chosen_time_has_the_stragglers_of_that_time(tmp_path, flags, late):
    def program(rank):
        for step in range(30):
            rank.host(50 * MS if rank.number == (0 if step < 15 else 2) else MS, HOST)
            rank.kernel("step", 2 * MS, KERNEL)
            rank.collective(COLLECTIVE)
            rank.synchronize(WAIT)

    result = report(play(program, 4, tmp_path), *flags)
    assert blamed(result) == dict.fromkeys(late, ("sleep", HOST))
