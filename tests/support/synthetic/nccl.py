"""NCCL's records, for a made-up process.

    world = Communicator(identity=1, size=4, rank=2)
    nccl.enqueue(process, world, Kind.ALL_REDUCE, at=1 * MS, ends=9 * MS, size=4096, site=12)

Operations are numbered in the order in which they are added.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import IntEnum, IntFlag

from synthetic.encoder import Encoder
from synthetic.layout import Record
from synthetic.process import _ENTRY, _OTHER, QUICK_NS, _stack_of

Kind = IntEnum(
    "Kind",
    "ALL_REDUCE ALL_GATHER REDUCE_SCATTER ALL_TO_ALL BROADCAST REDUCE GATHER SCATTER SEND RECEIVE "
    "CREATE SPLIT DESTROY ABORT",
    start=0,
)
Flag = IntFlag("Flag", "CAPTURED REPLAYED CONTINUED FINISHED")
FLOAT32 = 7
# Among records of one instant, these follow the call that they belong to.
_IN_CALL = _ENTRY + 1


@dataclass(eq=False)
class Communicator:
    """One process's membership. Identity 0 is an unknown communicator."""

    identity: int
    size: int
    rank: int
    counts: Counter = field(default_factory=Counter, repr=False)

    def next_sequence(self, kind, peer):
        has_peer = kind in (Kind.SEND, Kind.RECEIVE)
        series = None if kind <= Kind.SCATTER else (kind, peer if has_peer else 0)
        self.counts[series] += 1
        return self.counts[series]


@dataclass(frozen=True)
class Operation:
    communicator: Communicator
    stack: tuple
    sequence: int
    size: int
    peer: int
    kind: Kind
    data_type: int
    flags: int


def define(process, communicator, at=0):
    """Needed only for a member that has no operation."""
    process._others.append((at, _OTHER, Encoder.communicator, (communicator,)))


def enter(
    process,
    communicator,
    kind,
    at,
    *,
    size=0,
    peer=0,
    site=1,
    thread=None,
    flags=0,
    data_type=FLOAT32,
):
    """The entry alone. The thread stays inside NCCL until `leave`, unless it is replayed."""
    sequence = 0 if flags & Flag.CAPTURED else communicator.next_sequence(kind, peer)
    operation = Operation(
        communicator, _stack_of(site), sequence, size, peer, kind, data_type, flags
    )
    arguments = Record.NCCL_ENTRY, thread or process.main, at, operation
    order = _IN_CALL if flags & Flag.REPLAYED else _OTHER
    process._others.append((at, order, Encoder.nccl_operation, arguments))
    return operation


def carry(process, call, *operations, flags=0):
    """Says that a kernel's or a graph's launch carries the operations."""
    for operation in operations:
        carried = replace(operation, flags=operation.flags | flags)
        arguments = Record.NCCL_LAUNCH, call.thread, call.at, carried
        process._others.append((call.at, _IN_CALL, Encoder.nccl_operation, arguments))


def leave(process, at, *, thread=None, result=0):
    process._others.append((at, _OTHER, Encoder.nccl_return, (thread or process.main, at, result)))


def kernel_name(kind):
    name = "SendRecv" if kind in (Kind.SEND, Kind.RECEIVE) else kind.name.title().replace("_", "")
    name = f"ncclDevKernel_{name}"
    return f"_Z{len(name)}{name}24ncclDevKernelArgsStorageILm4096EE"


def enqueue(process, communicator, kind, at, *, size=4096, peer=0, site=1, thread=None, **launch):
    """An entry, its kernel's launch and the return, within QUICK_NS. Returns the launch, to which
    the further keywords go, such as `ends` and `stream`."""
    operation = enter(
        process, communicator, kind, at, size=size, peer=peer, site=site, thread=thread
    )
    call = process.launch(kernel_name(kind), at, at + QUICK_NS, site=site, thread=thread, **launch)
    carry(process, call, operation)
    leave(process, at + QUICK_NS, thread=thread)
    return call
