"""Builds one process's recording from calls with given times."""

import itertools
import zlib
from collections import defaultdict
from operator import attrgetter, itemgetter
from pathlib import Path

from synthetic import layout
from synthetic.encoder import Encoder, split_into_segments
from synthetic.layout import (
    ActivityKind,
    BlockedOn,
    CallFlag,
    Memory,
    Note,
    Record,
    ReturnFlag,
    SampleFlag,
    StreamKind,
)
from synthetic.things import (
    SCRIPT,
    Call,
    Context,
    Copy,
    Frame,
    Launch,
    NativeFrame,
    Range,
    Sample,
    Stream,
    Subject,
    Thread,
)

QUICK_NS = 5_000
_USUAL = object()
# Among records of one instant: a return frees its thread and publishes its mark.
_RETURN, _OTHER, _ENTRY = range(3)


def _stack_of(site):
    if isinstance(site, int):
        return (Frame(SCRIPT, site),)
    return (site,) if isinstance(site, Frame | NativeFrame) else tuple(site or ())


class Process:
    """Every method that adds a call passes its further keywords on to `call`."""

    def __init__(
        self,
        host="n1",
        pid=100,
        rank=-1,
        world_size=0,
        start_ns=10**12,
        command="python a.py",
        flags=0,
        gpu=None,
        version=layout.VERSION,
    ):
        """Processes with the same `gpu`, a short label, share a device. By default none do."""
        self.host, self.pid, self.rank, self.world_size = host, pid, rank, world_size
        self.start_ns, self.command, self.flags = start_ns, command, flags
        self.start_unix_ns = 1_700_000_000 * 10**9 + start_ns
        self.version = version
        self.calls = []
        self._gpu = gpu or f"{host}-{pid}"
        self._others = []
        self._late_marks = []
        self._tids = itertools.count(pid)
        self._handles = itertools.count(1)
        self._stream_ids = itertools.count(1)
        self.main = self.thread("python")
        self.primary = self.context()
        self.legacy = self.primary.legacy

    def thread(self, name="worker"):
        return Thread(next(self._tids), name)

    def context(self, device=0):
        context = Context(
            device, zlib.crc32(f"{self._gpu}/{device}".encode()).to_bytes(4, "big") * 4
        )
        context.legacy = self.stream(StreamKind.LEGACY, context)
        return context

    def stream(self, kind=StreamKind.NON_BLOCKING, context=None, driver_id=None):
        return Stream(context or self.primary, kind, driver_id or next(self._stream_ids))

    def call(self, api, at, until=_USUAL, *, site=1, thread=None, **fields):
        """Any call of layout.APIS. It is quick unless `until` says when it returned, or None for
        never. `site` is a line of SCRIPT, a frame, or frames from the innermost outwards. The
        other keywords are fields of Call."""
        until = at + QUICK_NS if until is _USUAL else until
        self.calls.append(Call(api, at, until, thread or self.main, _stack_of(site), **fields))
        return self.calls[-1]

    def enqueue(self, api, at, until=_USUAL, *, ends=None, stream=None, **options):
        """A call whose operation gets a mark. The watcher sees it finish exactly at `ends`, or
        between the two times of `seen`, or with neither, never."""
        call = self.call(api, at, until, stream=stream or self.legacy, **options)
        if ends is not None:
            call.seen = (ends - 1, ends)
        if not (call.result or call.flags & CallFlag.CAPTURED):
            call.return_flags |= ReturnFlag.MARKED
        return call

    def launch(self, name, at, until=_USUAL, *, grid=(1024, 1, 1), block=(256, 1, 1), **options):
        detail = Launch(name, grid, block)
        return self.enqueue("cuLaunchKernel", at, until, detail=detail, **options)

    def unmarked_launch(self, name, at, until=_USUAL, **options):
        """It shares the stream's next mark."""
        call = self.launch(name, at, until, **options)
        call.return_flags ^= ReturnFlag.MARKED | ReturnFlag.UNMARKED
        return call

    def late_mark(self, at, seen=None):
        """Behind the legacy stream's unmarked launches."""
        mark = Call(None, at, at, None, (), stream=self.legacy, seen=seen)
        mark.return_flags = ReturnFlag.MARKED
        self._late_marks.append(mark)
        self._others.append((at, _RETURN, Encoder.late_mark, (self.legacy, at)))

    def graph(self, kernels, at, until=_USUAL, *, nodes=None, **options):
        detail = Subject(nodes or 0, name="\n".join(kernels))
        return self.enqueue("cuGraphLaunch", at, until, detail=detail, **options)

    def callback(self, at, until=_USUAL, *, function=None, **options):
        detail = Subject((function or NativeFrame(None, 0x1000),))
        return self.enqueue("cuLaunchHostFunc", at, until, detail=detail, **options)

    def wait_value(self, at, until=_USUAL, **options):
        return self.enqueue("cuStreamWaitValue32", at, until, **options)

    def copy(
        self,
        at,
        until=_USUAL,
        *,
        size=4,
        source=Memory.DEVICE,
        destination=Memory.PAGEABLE,
        synchronous=True,
        stream=None,
        **options,
    ):
        """Marked only if it is not known to be done on return, as in the shim."""
        sides = ("D" if side is Memory.DEVICE else "H" for side in (source, destination))
        api = "cuMemcpy{}to{}".format(*sides) + ("" if synchronous else "Async")
        options |= {"stream": stream or self.legacy, "detail": Copy(size, source, destination)}
        pinned = Memory.PINNED in (source, destination)
        if destination is Memory.PAGEABLE or (synchronous and pinned):
            call = self.call(api, at, until, **options)
            call.return_flags |= 0 if call.result else ReturnFlag.FINISHED
            return call
        return self.enqueue(api, at, until, **options)

    def memset(self, at, until=_USUAL, *, size=4, **options):
        detail = Copy(size, Memory.UNKNOWN, Memory.DEVICE)
        return self.enqueue("cuMemsetD8Async", at, until, detail=detail, **options)

    def record_event(self, event, at, until=_USUAL, *, stream=None, **options):
        """An event is any number but 0."""
        options |= {"stream": stream or self.legacy, "detail": Subject(event)}
        return self.call("cuEventRecord", at, until, **options)

    def wait_event(self, event, at, until=_USUAL, *, stream=None, **options):
        options |= {"stream": stream or self.legacy, "detail": Subject(event)}
        return self.call("cuStreamWaitEvent", at, until, **options)

    def sync_stream(self, at, until=_USUAL, *, stream=None, **options):
        return self.call("cuStreamSynchronize", at, until, stream=stream or self.legacy, **options)

    def sync_event(self, event, at, until=_USUAL, **options):
        return self.call("cuEventSynchronize", at, until, detail=Subject(event), **options)

    def in_context(self, api, at, until=_USUAL, *, context=None, **options):
        return self.call(api, at, until, detail=Subject(context=context or self.primary), **options)

    def sync_context(self, at, until=_USUAL, **options):
        return self.in_context("cuCtxSynchronize", at, until, **options)

    def free(self, at, until=_USUAL, **options):
        return self.in_context("cuMemFree", at, until, **options)

    def poll(self, at, until, *, polls=100, event=0, stream=None, **options):
        """A whole polling loop, on an event or else on a stream."""
        api, stream = ("cuEventQuery", None) if event else ("cuStreamQuery", stream or self.legacy)
        options |= {"stream": stream, "detail": Subject(event), "polls": polls}
        return self.call(api, at, until, **options)

    def use_cupti(self):
        self.flags |= layout.ProcessFlag.CUPTI_REQUESTED
        self.note(Note.CUPTI_ACTIVE, at=0, count=130000)

    def activity(self, call, start, end, *, name=None, kind=None, size=0, written=None, node=0):
        """CUPTI's times for a call's operation, or with `name`, for a node of its graph. CUPTI
        delivers them late, at `written`."""
        detail = Launch(name) if isinstance(name, str) else name or (call and call.detail)
        if isinstance(detail, Launch):
            usual_kind = ActivityKind.KERNEL
        else:
            usual_kind, detail = ActivityKind.COPY, size or getattr(detail, "bytes", 0)
        kind_and_node = (usual_kind if kind is None else kind) | node << 16
        arguments = kind_and_node, call, start, end, detail
        self._others.append((written or end, _OTHER, Encoder.activity, arguments))

    def sample(
        self,
        at,
        until=None,
        *,
        site=None,
        every=1_000_000,
        thread=None,
        blocked_on=None,
        holder=None,
        flags=0,
        running=None,
        delayed=0.0,
    ):
        """A look at a thread, or with `until`, one in the middle of each period up to then. It is
        on a core, unless it is `blocked_on` something or wants the GIL from a `holder`, a site.
        `running` and `delayed` are the parts of its time on a core, and waiting for one."""
        self.flags |= layout.ProcessFlag.SAMPLED
        if holder is not None:
            flags, blocked_on = flags | SampleFlag.WANTS_GIL, BlockedOn.LOCK
        is_blocked = blocked_on is not None
        flags |= SampleFlag.RUN_DELAY | (SampleFlag.BLOCKED if is_blocked else SampleFlag.RUNNABLE)
        if running is None:
            running = 0.0 if is_blocked else 1.0 - delayed
        rest = _stack_of(site), _stack_of(holder), flags, blocked_on or 0, running, delayed
        for time in [at] if until is None else range(at + every // 2, until, every):
            sample = Sample(thread or self.main, time, *rest)
            self._others.append((time, _OTHER, Encoder.sample, (sample,)))

    def note(self, kind, at, *, count=0, text=None):
        self._others.append((at, _OTHER, Encoder.note, (kind, count, text)))

    def push(self, name, at, until=None, *, thread=None, domain=0):
        """A thread's NVTX range, which is popped at `until`, or never."""
        handle = domain << 32 | next(self._handles)
        self._add_range(Range(name, thread or self.main, handle), at, until)

    def start(self, name, at, until=None):
        """Likewise for a range of the whole process."""
        self._add_range(Range(name, None, next(self._handles)), at, until)

    def _add_range(self, opened, at, until):
        self._others.append((at, _OTHER, Encoder.range_begin, (opened, at)))
        if until is not None:
            self._others.append((until, _OTHER, Encoder.range_end, (opened, until)))

    def verbatim(self, record, at):
        self._others.append((at, _OTHER, Encoder.verbatim, (record,)))

    def heartbeat(self, at):
        self._others.append((at, _OTHER, Encoder.heartbeat, (at,)))

    def end_stream(self, stream, at):
        self._others.append((at, _OTHER, Encoder.stream_end, (stream,)))

    def _progress(self):
        marked = defaultdict(list)
        returned = (call for call in self.calls + self._late_marks if call.until is not None)
        for call in sorted(returned, key=attrgetter("until")):
            if call.return_flags & ReturnFlag.MARKED:
                marked[call.stream].append(call)
        for stream, calls in marked.items():
            written = 0
            for seen, batch in itertools.groupby(calls, attrgetter("seen")):
                if seen is None:
                    break
                batch = list(batch)
                written = max(written, seen[1], batch[-1].until)
                yield written, _OTHER, Encoder.progress, (stream, seen, len(batch))

    def _ranges_of_calls(self):
        by_thread = defaultdict(list)
        for call in sorted(self.calls, key=attrgetter("at")):
            by_thread[call.thread].append(call)
        for thread, calls in by_thread.items():
            opened, until = [], None
            for call in [*calls, None]:
                names = call.range.split("/") if call and call.range else []
                while until is not None and [each.name for each in opened] != names[: len(opened)]:
                    yield until, _OTHER, Encoder.range_end, (opened.pop(), until)
                for name in names[len(opened) :]:
                    opened.append(Range(name, thread, 2**31 + len(opened)))
                    yield call.at, _OTHER, Encoder.range_begin, (opened[-1], call.at)
                until = call and call.until

    def records(self, end=_USUAL):
        """Every record, in order of time. `end` is the time of exit, or None for a kill."""
        timeline = [*self._others, *self._progress()]
        if self.version > 1:
            timeline += self._ranges_of_calls()
        for call in self.calls:
            timeline.append((call.at, _ENTRY, Encoder.entry, (call,)))
            if call.until is not None:
                timeline.append((call.until, _RETURN, Encoder.exit, (call,)))
        timeline.sort(key=itemgetter(0, 1))

        encoder = Encoder(self.start_ns, self.version)
        strings = encoder.string(self.host), encoder.string(self.command)
        times, job = (self.start_ns, self.start_unix_ns), (self.rank, self.world_size)
        encoder.add(Record.PROCESS, self.pid, *times, 1, *job, self.flags, *strings)
        for _, _, encode, arguments in timeline:
            encode(encoder, *arguments)
        if end is _USUAL:
            end = (timeline[-1][0] if timeline else 0) + QUICK_NS
        if end is not None:
            encoder.add(Record.END, 0, self.start_ns + end)
        return encoder.records

    def write(self, folder, end=_USUAL, segment_bytes=layout.MAX_SEGMENT_BYTES):
        """Returns the folder, which other processes may share."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        segments = split_into_segments(self.records(end), segment_bytes, self.version)
        for sequence, segment in enumerate(segments):
            (folder / f"{self.host}-{self.pid}-0badcafe.{sequence:06}.sbr").write_bytes(segment)
        return folder
