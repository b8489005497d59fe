"""Random stream programs, run on a model of a GPU that knows every true time.

The model leaves out what the rules of blame leave open: ties, calls that race with another
thread's enqueue, and work that queues behind another thread's copy while that is still blocked.
"""

import bisect
import random
from collections import defaultdict
from dataclasses import dataclass

from harness import MS, US

from synthetic.layout import CallFlag, Memory, ReturnFlag, StreamKind
from synthetic.process import Process
from synthetic.things import Call

# Host times are 5 modulo this and operations' ends are distinct multiples of it, so nothing ties.
GRID_NS = 10
SHORTEST_REAL_WAIT_NS = 50 * US
EVENTS = range(1, 5)


@dataclass(eq=False)
class Step:
    """A call and the truth about it, which the recording does not hold."""

    call: Call
    kind: str | None = None  # of the operation that it left in its stream, as a cause's kind
    end: int | None = None  # of that operation
    waited: bool = False  # whether it returned only after all that it could await


class Program:
    def __init__(self, seed, calls, lines=None):
        """Each call has a line of its own, unless there are only `lines` of them."""
        self.process = Process()
        self.steps = []
        self._random = random.Random(seed)
        self._lines = lines or calls + 1
        self._ends = set()
        self._free_at = defaultdict(int)
        self._blocked_until = defaultdict(int)
        self._event_done_at = defaultdict(int)
        self._make_threads_and_streams()
        self._run(calls)

    def _make_threads_and_streams(self):
        process, count = self.process, self._random.randint
        self._threads = [process.main] + [process.thread() for _ in range(count(0, 3))]
        self._contexts = [process.primary, process.context(device=count(0, 1))]
        shared = [context.legacy for context in self._contexts]
        for context, most in zip(self._contexts, (3, 1), strict=True):
            for kind in (StreamKind.BLOCKING, StreamKind.NON_BLOCKING):
                shared += [process.stream(kind, context) for _ in range(count(1, most))]
        own = {thread: process.stream(StreamKind.PER_THREAD) for thread in self._threads}
        self._streams = shared + list(own.values())
        self._streams_of = {thread: [*shared, own[thread]] for thread in self._threads}

    def _run(self, calls):
        moves = {
            self._launch: 30,
            self._enqueue_other: 8,
            self._enqueue_nothing: 2,
            self._record_event: 10,
            self._wait_event: 10,
            self._copy_back: 4,
            self._copy_from_pageable: 3,
            self._sync_stream: 4,
            self._sync_event: 4,
            self._sync_context: 1,
            self._free: 2,
        }
        clocks, now = dict.fromkeys(self._threads, 0), MS
        while len(self.steps) < calls:
            thread = min(clocks, key=clocks.get)
            at = max(now, clocks[thread]) // GRID_NS * GRID_NS + GRID_NS + GRID_NS // 2
            quick_ns = self._random.randrange(4 * US, 8 * US, GRID_NS)
            stream = self._random.choice(self._streams_of[thread])
            (move,) = self._random.choices(list(moves), list(moves.values()))
            step = move(stream, at, quick_ns, thread=thread, site=self._next_line())
            now = at + quick_ns
            think_ns = self._random.choice((0, 0, 0, 0, 20 * US, 200 * US, 2 * MS))
            clocks[thread] = (step.call.until if step else now) + self._random.randint(0, think_ns)
            if step:
                self.steps.append(step)

    def _next_line(self):
        return len(self.steps) % self._lines + 1

    def _joined(self, stream):
        if stream.kind is StreamKind.NON_BLOCKING:
            return [stream]
        if stream.kind is not StreamKind.LEGACY:
            return [stream, stream.context.legacy]
        return [s for s in self._in(stream.context) if s.kind is not StreamKind.NON_BLOCKING]

    def _in(self, context):
        return [stream for stream in self._streams if stream.context is context]

    def _drained_at(self, streams, at):
        """None while another thread is blocked in a copy there."""
        if any(self._blocked_until[stream] >= at for stream in streams):
            return None
        return max(at, *(self._free_at[stream] for stream in streams))

    def _unused_end(self, earliest):
        end = earliest // GRID_NS * GRID_NS + GRID_NS
        while end in self._ends:
            end += GRID_NS
        self._ends.add(end)
        return end

    def _occupy(self, call, kind, ready, waited=False):
        duration_ns = int(5 * US * 600 ** self._random.random())
        end = self._free_at[call.stream] = self._unused_end(max(ready, call.until) + duration_ns)
        return Step(call, kind, end, waited)

    @staticmethod
    def _return_after(ready, quick_ns):
        return ready // GRID_NS * GRID_NS + GRID_NS // 2 + quick_ns

    def _launch(self, stream, at, quick_ns, **where):
        if ready := self._drained_at(self._joined(stream), at):
            name = f"kernel_{where['site'] % 7}"
            call = self.process.launch(name, at, at + quick_ns, stream=stream, **where)
            return self._occupy(call, "kernel", ready)

    def _enqueue_other(self, stream, at, quick_ns, **where):
        process = self.process
        pinned = {"destination": Memory.PINNED, "synchronous": False, "size": 1 << 20}
        kind, enqueue, options = self._random.choice(
            [
                ("graph", lambda *times, **options: process.graph("ab", *times, **options), {}),
                ("copy", process.copy, pinned),
                ("copy", process.copy, {"destination": Memory.DEVICE, "size": 1 << 20}),
                ("copy", process.memset, {}),
                ("callback", process.callback, {}),
                ("external", process.wait_value, {}),
            ]
        )
        if ready := self._drained_at(self._joined(stream), at):
            call = enqueue(at, at + quick_ns, stream=stream, **options, **where)
            return self._occupy(call, kind, ready)

    def _enqueue_nothing(self, stream, at, quick_ns, **where):
        why = self._random.choice([{"result": 1}, {"flags": CallFlag.CAPTURED}])
        return Step(self.process.launch("never", at, at + quick_ns, stream=stream, **why, **where))

    def _record_event(self, stream, at, quick_ns, **where):
        event = self._random.choice(EVENTS)
        if ready := self._drained_at(self._joined(stream), at):
            self._free_at[stream] = self._event_done_at[event] = ready
            return Step(self.process.record_event(event, at, at + quick_ns, stream=stream, **where))

    def _wait_event(self, stream, at, quick_ns, **where):
        event = self._random.choice(EVENTS)
        if ready := self._drained_at(self._joined(stream), at):
            self._free_at[stream] = max(ready, self._event_done_at[event])
            return Step(self.process.wait_event(event, at, at + quick_ns, stream=stream, **where))

    def _copy_back(self, stream, at, quick_ns, **where):
        forms = [(Memory.PAGEABLE, False), (Memory.PAGEABLE, True), (Memory.PINNED, True)]
        destination, synchronous = self._random.choice(forms)
        if ready := self._drained_at(self._joined(stream), at):
            until = self._blocked_until[stream] = self._return_after(ready, quick_ns)
            form = {"destination": destination, "synchronous": synchronous}
            return Step(self.process.copy(at, until, stream=stream, **form, **where), waited=True)

    def _chooses_to_wait(self, at, ready):
        return ready - at > SHORTEST_REAL_WAIT_NS and self._random.random() < 0.6

    def _copy_from_pageable(self, stream, at, quick_ns, **where):
        if ready := self._drained_at(self._joined(stream), at):
            waited = self._chooses_to_wait(at, ready)
            until = self._return_after(ready if waited else at, quick_ns)
            self._blocked_until[stream] = until
            form = {"source": Memory.PAGEABLE, "destination": Memory.DEVICE, "synchronous": False}
            call = self.process.copy(at, until, stream=stream, **form, **where)
            return self._occupy(call, "copy", ready, waited)

    def _sync_stream(self, stream, at, quick_ns, **where):
        ready = self._drained_at(self._joined(stream), at)
        # The rules do not say that a blocking stream with nothing new in it joins the legacy one.
        behind_legacy = stream.kind is not StreamKind.LEGACY and ready != self._drained_at(
            [stream], at
        )
        if ready and not behind_legacy:
            polls = stream.kind is StreamKind.NON_BLOCKING and self._random.random() < 0.3
            wait = self.process.poll if polls else self.process.sync_stream
            call = wait(at, self._return_after(ready, quick_ns), stream=stream, **where)
            return Step(call, waited=True)

    def _sync_event(self, _stream, at, quick_ns, **where):
        event = self._random.choice(EVENTS)
        until = self._return_after(max(at, self._event_done_at[event]), quick_ns)
        if self._random.random() < 0.3:
            return Step(self.process.poll(at, until, event=event, **where), waited=True)
        return Step(self.process.sync_event(event, at, until, **where), waited=True)

    def _sync_context(self, stream, at, quick_ns, **where):
        if ready := self._drained_at(self._in(stream.context), at):
            until = self._return_after(ready, quick_ns)
            call = self.process.sync_context(at, until, context=stream.context, **where)
            return Step(call, waited=True)

    def _free(self, stream, at, quick_ns, **where):
        if ready := self._drained_at(self._in(stream.context), at):
            waited = self._chooses_to_wait(at, ready)
            until = self._return_after(ready if waited else at, quick_ns)
            return Step(
                self.process.free(at, until, context=stream.context, **where), waited=waited
            )

    def block_a_thread_throughout(self, kernels=20):
        """Adds a thread that waits for its own kernels from before the first call to the last."""
        process, last = self.process, self.steps[-1].call.until
        where = {"thread": process.thread("blocked"), "stream": process.context(device=2).legacy}
        steps = []
        for number in range(1, kernels + 1):
            call = process.launch("long", number * 10 * US, site=self._lines + number, **where)
            steps.append(Step(call, "kernel", self._unused_end(MS + last * number // kernels)))
        until = self._return_after(steps[-1].end, 5 * US)
        call = process.sync_stream(MS // 2, until, site=self._lines + kernels + 1, **where)
        self.steps[:0] = [*steps, Step(call, waited=True)]

    def _marked(self):
        return [step for step in self.steps if step.call.return_flags & ReturnFlag.MARKED]

    def watch_exactly(self):
        for step in self._marked():
            step.call.seen = (step.end - 1, step.end)

    def watch_coarsely(self, longest_gap_ns):
        """Polls each stream at its own uneven times, so that marks complete in batches."""
        by_stream = defaultdict(list)
        for step in self._marked():
            by_stream[step.call.stream].append(step)
        for steps in by_stream.values():
            polls, seen_by_poll = [0], {}
            while polls[-1] < steps[-1].end:
                polls.append(polls[-1] + self._random.randint(longest_gap_ns // 4, longest_gap_ns))
            for step in steps:
                poll = bisect.bisect_left(polls, step.end)
                pending = polls[poll - 1] if polls[poll - 1] > step.call.until else 0
                step.call.seen = seen_by_poll.setdefault(poll, (pending, polls[poll]))
