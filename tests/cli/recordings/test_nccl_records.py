"""NCCL's records in the reader, in packing and in checkpoints."""

import harness
import nccl_recording
import pytest
import retention
from harness import MS
from synthetic import Process, layout, nccl
from synthetic.layout import Record
from synthetic.nccl import Communicator, Flag, Kind

CHECKPOINT_HEADER_BYTES = 40


def complaint(process, folder):
    done = harness.execute(harness.STALLBLAME, "report", process.write(folder))
    return done.stderr if done.returncode else None


@pytest.mark.parametrize(
    ("member", "peer", "size", "problem"),
    [
        ((1, 4, 3), 3, 8, None),
        ((0, 0, 0), 900, 8, None),
        ((1, 4, 4), 0, 8, "a communicator has a bad size or rank"),
        ((1, 0, 0), 0, 8, "a communicator has a bad size or rank"),
        ((1, 1 << 25, 0), 0, 8, "a communicator has a bad size or rank"),
        ((1, 4, 0), 4, 8, "peer is not in its communicator"),
        ((1, 4, 0), 1, 1 << 63, "an operation has a bad number or size"),
    ],
)
def test_the_reader_checks_members_and_operations(tmp_path, member, peer, size, problem):
    process = Process()
    nccl.enqueue(process, Communicator(*member), Kind.SEND, MS, ends=2 * MS, peer=peer, size=size)
    found = complaint(process, tmp_path)
    assert problem in found if problem else found is None


@pytest.mark.parametrize(
    ("record", "fields", "problem"),
    [
        (Record.NCCL_LAUNCH, (1, 5, 1, 0, 1, 8, 0, 0, 0, 0), "launch has no call"),
        (Record.NCCL_ENTRY, (1, 5, 2, 0, 1, 8, 0, 0, 0, 0), "not defined"),
        (Record.NCCL_ENTRY, (9, 5, 1, 0, 1, 8, 0, 0, 0, 0), "not defined"),
        (Record.NCCL_ENTRY, (1, 5, 1, 99, 1, 8, 0, 0, 0, 0), "not defined"),
        (Record.NCCL_RETURN, (0, 5, 0), "not defined"),
        (Record.NCCL_RETURN, (1, 1 << 62, 0), "a time is out of range"),
        (Record.NCCL_ENTRY, (1, 5, 1, 0, 1, 8, 0, 200, 0, 0), None),  # a later release's kind
    ],
)
def test_the_reader_checks_ids_and_order(tmp_path, record, fields, problem):
    process = Process()
    nccl.enqueue(process, Communicator(1, 2, 0), Kind.ALL_REDUCE, MS, ends=2 * MS)
    process.verbatim(layout.pack(record, *fields), 3 * MS)
    found = complaint(process, tmp_path)
    assert problem in found if problem else found is None


def long_job():
    process = Process()
    busy, quiet, stuck = (Communicator(identity, 2, 0) for identity in (1, 2, 3))
    for at in (1 * MS, 2 * MS):
        nccl.enqueue(process, quiet, Kind.ALL_GATHER, at, ends=at + MS // 2)
        nccl.enqueue(process, quiet, Kind.SEND, at + MS // 4, ends=at + MS // 2 + 9, peer=1)
    nccl.enqueue(process, stuck, Kind.REDUCE, 3 * MS, stream=process.stream())
    nccl.enter(process, stuck, Kind.BROADCAST, 4 * MS, thread=process.thread())
    for at in range(10 * MS, 500 * MS, MS):
        nccl.enqueue(process, busy, Kind.ALL_REDUCE, at, ends=at + MS // 2)
    return process


def test_a_checkpoint_carries_what_is_unfinished_and_each_series_count(tmp_path):
    source = long_job().write(tmp_path / "source", segment_bytes=retention.TINY_SEGMENT_BYTES)
    folder = retention.feed(source, tmp_path / "kept").folder
    (checkpoint,) = folder.glob("*.head.zst")
    records = layout.decompress(checkpoint.read_bytes())[CHECKPOINT_HEADER_BYTES:]
    (tmp_path / "a.000000.sbr").write_bytes(bytes(layout.SEGMENT_HEADER.size) + records)
    (rank,) = nccl_recording.ranks_in(tmp_path)

    def of(identity):
        return [
            (e.kind, e.sequence, e.flags) for e in rank.entries if e.member.identity == identity
        ]

    assert of(2) == [(Kind.ALL_GATHER, 2, Flag.FINISHED), (Kind.SEND, 2, Flag.FINISHED)]
    assert of(3) == [(Kind.REDUCE, 1, 0), (Kind.BROADCAST, 2, 0)]
    ((_, sequence, _),) = of(1)
    assert sequence > 10
    assert [each.kind for each in rank.launches[0].operations] == [Kind.REDUCE]
    assert rank.inside >= {2}
    assert harness.report("--last", "1h", folder)["processes"][0]["complete"]


def test_packing_keeps_the_report(tmp_path):
    source = long_job().write(tmp_path / "source", segment_bytes=1 << 15)
    folder = retention.feed(source, tmp_path / "packed", drop=False).folder
    packed = sum(path.stat().st_size for path in folder.glob("*.zst"))
    assert 0 < packed < sum(path.stat().st_size for path in source.iterdir()) / 20
    plain, unpacked = harness.report(source), harness.report(folder)
    assert plain["stalls"] == unpacked["stalls"]
    assert plain["missing"] == unpacked["missing"]
