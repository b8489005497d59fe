"""Plays a job of several ranks, and records each of them on a clock of its own.

    def program(rank):
        for _ in range(10):
            rank.host(50 * MS if rank.number == 2 else MS, site=10)
            rank.kernel("step", 2 * MS, site=11)
            rank.collective(site=12)
            rank.synchronize(site=13)

    folder = play(program, 4, tmp_path)

A collective ends TRANSFER_NS after its last member is ready for it.
"""

import math
import random
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from synthetic import nccl
from synthetic.layout import BlockedOn, SampleFlag
from synthetic.nccl import Kind
from synthetic.process import QUICK_NS, Process
from synthetic.things import SCRIPT, Frame, NativeFrame

MS = 1_000_000
TRANSFER_NS = MS // 2
CALL_NS = 2 * QUICK_NS
SAMPLES_IN_A_STRETCH = 4


@dataclass(eq=False)
class _Work:
    """Its times are the job's. It is ready once it is enqueued and its predecessors have ended."""

    enqueued: int
    after: list
    killed: float
    ns: int = 0
    partners: list = field(default_factory=list)  # that must be ready too
    partner_count: int = 0
    call: object = None
    communicator: object = None
    timeout: int | None = None
    ends: int | None = None

    def ready(self):
        ends = [work.ends for work in self.after]
        return None if None in ends else max([self.enqueued, *ends])

    def resolve(self):
        times = [work.ready() for work in [self, *self.partners]]
        if self.ends is None and None not in times and len(self.partners) >= self.partner_count:
            ends = max(times) + self.ns
            is_in_time = all(
                not work.timeout or ends < work.ready() + work.timeout for work in self.partners
            )
            self.ends = ends if is_in_time and ends < self.killed else None
        return self.ends is not None


class Rank:
    """A program calls these methods. They only note what it does, which is played later."""

    def __init__(self, number, size):
        self.number, self.size, self.actions = number, size, []

    def _note(self, action, **arguments):
        self.actions.append((action, arguments))

    def host(self, ns, site, blocked_on=BlockedOn.SLEEP, flags=0):
        self._note("host", ns=int(ns), site=site, blocked_on=blocked_on, flags=flags)

    def collect_garbage(self, ns, site):
        self.host(ns, site, blocked_on=None, flags=SampleFlag.COLLECTING)

    def kernel(self, name, ns, site, blocks=1024):
        self._note("kernel", name=name, ns=int(ns), site=site, blocks=blocks)

    def collective(self, site, group=None, kind=Kind.ALL_REDUCE, size=4096, **options):
        """`beside` puts it on a second stream. With `waits` false it ends without the others, as a
        small broadcast's root does. `known` false leaves its communicator unknown. `ns` is its
        transfer's time, and after a `timeout` the rank aborts it."""
        group = tuple(group or range(self.size))
        self._note("collective", site=site, group=group, kind=kind, size=size, **options)

    def send(self, peer, site, **options):
        self.collective(site, kind=Kind.SEND, peer=peer, **options)

    def receive(self, peer, site, **options):
        self.collective(site, kind=Kind.RECEIVE, peer=peer, **options)

    def join_streams(self):
        self._note("join_streams")

    def synchronize(self, site):
        self._note("synchronize", site=site)

    def mpi_barrier(self, site):
        """With a Frame for `site`, its samples show no native frames."""
        self._note("mpi_barrier", site=site)

    def die(self):
        self._note("stop", exits=False)

    def exit(self):
        self._note("stop", exits=True)


class _Player:
    def __init__(self, rank, meetings, randomness, killed, identity):
        self.rank, self.meetings, self.killed = rank, meetings, killed
        self.origin = randomness.randrange(20 * MS)  # the job's time at the process's start
        self.now = self.origin + MS
        place = {
            "host": f"n{rank.number}",
            "pid": 100 + rank.number,
            "start_ns": randomness.randrange(10**9, 10**15),
        }
        self.process = Process(**place | {"rank": rank.number, "world_size": rank.size} | identity)
        self.streams = [self.process.stream(), self.process.stream()]
        self.tails, self.pending, self.communicators = [[], []], [], {}
        self.counts, self.event = Counter(), 0
        self.is_blocked = self.has_stopped = self.is_dead = False
        self.steps = self._play()

    def _play(self):
        for action, arguments in self.rank.actions:
            yield from getattr(self, action)(**arguments) or ()
            if self.has_stopped:
                return

    def _take_call_time(self):
        self.now += CALL_NS
        return self.now - CALL_NS - self.origin

    def _sample(self, until, site, **options):
        every = max((until - self.now) // SAMPLES_IN_A_STRETCH, 1)
        self.process.sample(
            self.now - self.origin, until - self.origin, site=site, every=every, **options
        )
        self.now = until

    def _add(self, call, stream, ns):
        work = _Work(self.now - QUICK_NS, self.tails[stream], self.killed, ns, call=call)
        self.tails[stream] = [work]
        self.pending.append(work)
        return work

    def _follow(self, stream, other):
        self.event += 1
        self.process.record_event(self.event, self._take_call_time(), stream=self.streams[other])
        self.process.wait_event(self.event, self._take_call_time(), stream=self.streams[stream])
        self.tails[stream] = self.tails[stream] + self.tails[other]

    def _meet(self, work, key, count, side=None):
        self.counts[key, side] += 1
        work.partners, work.partner_count = self.meetings[key, self.counts[key, side]], count
        work.partners.append(work)

    def host(self, ns, site, **options):
        self._sample(self.now + ns, site, **options)

    def kernel(self, name, ns, site, blocks):
        at = self._take_call_time()
        grid = (blocks, 1, 1)
        self._add(
            self.process.launch(name, at, site=site, stream=self.streams[0], grid=grid), 0, ns
        )

    def collective(
        self,
        site,
        group,
        kind,
        size,
        peer=0,
        beside=False,
        waits=True,
        known=True,
        ns=TRANSFER_NS,
        timeout=None,
    ):
        if group not in self.communicators:
            identity = zlib.crc32(repr(group).encode()) if known else 0
            place = group.index(self.rank.number)
            self.communicators[group] = nccl.Communicator(identity, len(group), place)
        if beside:
            self._follow(1, 0)
        call = nccl.enqueue(
            self.process,
            self.communicators[group],
            kind,
            self._take_call_time(),
            size=size,
            peer=peer,
            site=site,
            stream=self.streams[beside],
        )
        work = self._add(call, int(beside), ns)
        work.timeout, work.communicator = timeout, self.communicators[group]
        if kind == Kind.SEND:
            self._meet(work, (self.rank.number, "to", peer), 2)
        elif kind == Kind.RECEIVE:
            self._meet(work, (peer, "to", self.rank.number), 2)
        else:
            self._meet(work, group, len(group))
        if not waits:
            work.partners, work.partner_count = [], 0
        elif kind == Kind.BROADCAST:
            work.resolve = lambda everyone=work.partners: self._resolve_leaf(work, everyone)

    @staticmethod
    def _resolve_leaf(work, everyone):
        """It needs only the root, which is the one that does not wait."""
        roots = [other for other in everyone if not other.partner_count]
        work.partners, work.partner_count = roots, 1
        return _Work.resolve(work)

    def join_streams(self):
        self._follow(0, 1)

    def synchronize(self, site):
        call = self.process.sync_stream(
            self.now - self.origin, None, site=site, stream=self.streams[0]
        )
        done = _Work(self.now, self.tails[0], self.killed)
        self.is_blocked = True
        while not done.resolve():
            yield
        self.is_blocked = False
        self.now = done.ends + CALL_NS
        call.until = done.ends + QUICK_NS - self.origin

    def mpi_barrier(self, site):
        done = _Work(self.now, [], self.killed, TRANSFER_NS)
        self._meet(done, "mpi", self.rank.size)
        while not done.resolve():
            yield
        if isinstance(site, int):
            site = NativeFrame("/usr/lib/libmpi.so.40", 0x10), Frame(SCRIPT, site)
        if done.ends > self.now + MS:
            self._sample(done.ends, site)
        self.now = done.ends

    def stop(self, exits):
        self.has_stopped, self.is_dead = True, not exits

    def advance(self):
        """Returns whether anything happened."""
        before = self.now, len(self.pending)
        next(self.steps, None)
        self.pending = [work for work in self.pending if not self._finish(work)]
        return before != (self.now, len(self.pending))

    def _finish(self, work):
        if work.resolve():
            work.call.seen = work.ends - self.origin - 1, work.ends - self.origin
        return work.ends is not None

    def time_out(self):
        """Aborts a communicator, which ends its operation. Returns whether there was one."""
        work = self.pending[0] if self.pending else None
        if not work or not work.timeout:
            return False
        work.ends = work.ready() + work.timeout
        at, watchdog = work.ends - self.origin - CALL_NS, self.process.thread()
        nccl.enter(self.process, work.communicator, Kind.ABORT, at, thread=watchdog)
        nccl.leave(self.process, at + QUICK_NS, thread=watchdog)
        return True

    def write(self, folder):
        if self.is_dead or self.pending or self.is_blocked:
            if not self.is_dead:
                self.process.heartbeat(self.killed - self.origin)
            self.process.write(folder, end=None)
        else:
            self.process.write(folder)


def play(program, size, folder, *, seed=0, killed=math.inf, unrecorded=(), **identity):
    """A job that does not end is `killed` at that time. Further keywords go to each Process."""
    randomness, meetings, players = random.Random(seed), defaultdict(list), []
    for number in range(size):
        rank = Rank(number, size)
        program(rank)
        players.append(_Player(rank, meetings, randomness, killed, identity))
    while sum(each.advance() for each in players) or any(each.time_out() for each in players):
        pass
    assert killed < math.inf or not any(player.pending for player in players), "the job hangs"
    for player in players:
        if player.rank.number not in unrecorded:
            player.write(folder)
    return folder
