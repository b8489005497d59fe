"""Arrows that link a collective across its ranks."""

import exported
from harness import MS, US
from synthetic import Process, nccl
from synthetic.nccl import Communicator, Kind


def arrows(folder):
    """(from rank, to rank, communicator, sequence) for each arrow between two processes."""

    def rank(piece):
        return int(piece.process.split()[1].rstrip(":"))

    def collective(piece):
        return int(piece.args["communicator"], 16), piece.args["sequence"]

    found = []
    for piece in exported.trace(folder):
        for source in piece.sources:
            if source.process != piece.process:
                assert collective(source) == collective(piece)
                found.append((rank(source), rank(piece), *collective(piece)))
    return sorted(found)


def take_part(process, communicator, kind, at, ends, **options):
    nccl.enqueue(process, communicator, kind, at, ends=ends, **options)
    process.sync_stream(at=at + 10 * US, until=ends + 5 * US, site=2)


def test_arrows_lead_to_the_rank_that_joined_last_within_each_communicator(tmp_path):
    for rank in range(4):
        process = Process(pid=100 + rank, rank=rank, world_size=4)
        world, pair = Communicator(7, 4, rank), Communicator(8 + rank // 2, 2, rank % 2)
        for start, late in ((0, 2), (100 * MS, 0)):
            at = start + (30 * MS if rank == late else MS)
            take_part(process, world, Kind.ALL_REDUCE, at, start + 32 * MS)
        take_part(process, pair, Kind.ALL_REDUCE, (200 + 9 * (rank % 2)) * MS, 210 * MS)
        process.write(tmp_path)
    assert arrows(tmp_path) == sorted(
        [(rank, 2, 7, 1) for rank in (0, 1, 3)]
        + [(rank, 0, 7, 2) for rank in (1, 2, 3)]
        + [(0, 1, 8, 1), (2, 3, 9, 1)]
    )


def test_a_send_is_linked_to_its_receive_alone(tmp_path):
    for rank in range(3):
        process = Process(pid=100 + rank, rank=rank, world_size=3)
        world = Communicator(7, 3, rank)
        if rank > 0:
            take_part(process, world, Kind.RECEIVE, MS, (20 * rank + 1) * MS, peer=rank - 1)
        if rank < 2:
            at = 20 * (rank + 1) * MS
            take_part(process, world, Kind.SEND, at, at + MS, peer=rank + 1)
        process.write(tmp_path)
    assert arrows(tmp_path) == [(1, 0, 7, 1), (2, 1, 7, 1)]


def test_an_arrow_turns_round_where_another_host_s_clock_makes_the_last_rank_look_early(tmp_path):
    for rank, (at, ends) in enumerate([(50 * MS, 90 * MS), (MS, 2 * MS)]):
        process = Process(host=f"n{rank}", rank=rank, world_size=2)
        take_part(process, Communicator(7, 2, rank), Kind.ALL_REDUCE, at, ends)
        process.write(tmp_path)
    assert arrows(tmp_path) == [(1, 0, 7, 1)]


def test_an_unknown_communicator_links_nothing(tmp_path):
    for rank in range(2):
        process = Process(pid=100 + rank, rank=rank, world_size=2)
        take_part(process, Communicator(0, 2, rank), Kind.ALL_REDUCE, (1 + rank) * MS, 9 * MS)
        process.write(tmp_path)
    assert arrows(tmp_path) == []
