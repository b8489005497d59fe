"""What a recording speaks of, before any of it has an id."""

from dataclasses import dataclass, field
from typing import NamedTuple

from synthetic.layout import Action, Memory, StreamKind

SCRIPT = "/app/a.py"


class Frame(NamedTuple):
    """A Python frame, which gives an exact site with no binary to look it up in."""

    file: str
    line: int
    function: str = "main"


class NativeFrame(NamedTuple):
    module: str | None
    address: int


@dataclass(eq=False)
class Thread:
    tid: int
    name: str


@dataclass(eq=False)
class Context:
    device: int
    uuid: bytes
    device_name: str = "Synthetic GPU"
    multiprocessors: int = 132
    compute_capability: int = 90
    flags: int = 0
    legacy: "Stream" = field(init=False, repr=False)


@dataclass(eq=False)
class Stream:
    context: Context
    kind: StreamKind
    driver_id: int


class Launch(NamedTuple):
    name: str
    grid: tuple = (1024, 1, 1)
    block: tuple = (256, 1, 1)
    shared_bytes: int = 0


class Copy(NamedTuple):
    bytes: int
    source: Memory
    destination: Memory
    source_address: int = 0
    destination_address: int = 0


class Node(NamedTuple):
    name: str | None
    stack: tuple
    forward: tuple = ()
    action: Action = Action.KERNEL
    flags: int = 1  # captured; 2 is conditional
    depth: int = 0


@dataclass(frozen=True)
class Graph:
    nodes: tuple


class Subject(NamedTuple):
    handle: int | tuple | Graph = 0  # a callback's is a stack
    context: Context | None = None
    name: str | None = None
    bytes: int = 0


class Range(NamedTuple):
    name: str
    thread: Thread | None  # None for a started one
    handle: int


@dataclass(eq=False)
class Call:
    api: str
    at: int
    until: int | None  # None if it never returned
    thread: Thread
    stack: tuple  # innermost first
    stream: Stream | None = None
    detail: Launch | Copy | Subject | None = None
    range: str | None = None  # NVTX names joined by "/", open from a run's first call to its last
    forward: tuple = ()  # the stack that made the autograd node which it is in
    flags: int = 0
    result: int = 0
    return_flags: int = 0
    polls: int = 0
    faults: tuple | None = None  # minor, major
    pointed_kib: tuple | None = None  # mapped, managed
    image: tuple | None = None  # a bit for each major capability, and the newest capability
    # When its mark was last seen pending and first seen done; None if it was never seen done.
    # Neighbours in a stream with equal pairs share one progress record.
    seen: tuple | None = None


class Sample(NamedTuple):
    thread: Thread
    at: int
    stack: tuple
    holder: tuple
    flags: int
    blocked_on: int
    # The parts of the time since the thread's previous sample that it ran, and waited for a core.
    running: float
    delayed: float


def in_package(package, function, line):
    """The stack of a line of SCRIPT that called into an installed package."""
    return Frame(f"/env/lib/site-packages/{package}/core.py", 1, function), Frame(SCRIPT, line)
