"""Turns things into records, defining each just before its first use as the shim does."""

import os
from collections import Counter

from synthetic import layout
from synthetic.layout import Record
from synthetic.things import Copy, Frame, Graph, Launch, NativeFrame, Subject


class Encoder:
    def __init__(self, start_ns, version=layout.VERSION):
        self.records = []
        self._version = version
        self._start_ns = start_ns
        self._ids = {}
        self._counts = Counter()
        self._call_numbers = {}
        self._clocks = {}

    def add(self, record, *fields, tail=b""):
        self.records.append(layout.pack(record, *fields, tail=tail))

    def _define(self, record, thing, describe):
        if thing is None:
            return 0
        if (record, thing) not in self._ids:
            fields, tail = describe(thing)
            self._counts[record] += 1
            self._ids[record, thing] = self._counts[record]
            self.add(record, self._counts[record], *fields, tail=tail)
        return self._ids[record, thing]

    def string(self, text):
        def describe(text):
            encoded = text.encode(errors="surrogateescape")
            return (len(encoded),), encoded

        return self._define(Record.STRING, text, describe)

    def _module(self, path):
        return self._define(Record.MODULE, path, lambda path: ((self.string(path), 0, b""), b""))

    def _python_file(self, path):
        """A file that exists is recorded as it is now."""
        is_new = (Record.STRING, path) not in self._ids
        string = self.string(path)
        if is_new and os.path.exists(path):
            status = os.stat(path)
            self.add(Record.SOURCE, string, status.st_ctime_ns, status.st_size)
        return string

    def _describe_stack(self, frames):
        native = [
            layout.NATIVE_FRAME.pack(frame.address, self._module(frame.module))
            for frame in frames
            if isinstance(frame, NativeFrame)
        ]
        python = [
            layout.PYTHON_FRAME.pack(self._python_file(f.file), self.string(f.function), f.line, 0)
            for f in frames
            if isinstance(f, Frame)
        ]
        return (len(native), len(python)), b"".join(native + python)

    def _stack(self, frames):
        return self._define(Record.STACK, frames or None, self._describe_stack)

    def _describe_graph(self, graph):
        nodes = [
            layout.GRAPH_NODE.pack(
                self.string(name), self._stack(stack), self._stack(forward), *rest
            )
            for name, stack, forward, *rest in graph.nodes
        ]
        return (0, len(nodes), 0), b"".join(nodes)

    def _thread(self, thread):
        return self._define(Record.THREAD, thread, lambda t: ((t.tid, self.string(t.name)), b""))

    def _api(self, name):
        return self._define(Record.API, name, lambda n: ((self.string(n), *layout.APIS[n]), b""))

    def _context(self, context):
        def describe(c):
            device = c.device, self.string(c.device_name), c.multiprocessors
            return (*device, c.flags, c.uuid, 0, c.compute_capability), b""

        return self._define(Record.CONTEXT, context, describe)

    def _stream(self, stream):
        return self._define(
            Record.STREAM, stream, lambda s: ((self._context(s.context), s.kind, s.driver_id), b"")
        )

    def _range(self, path):
        def describe(path):
            outer, _, name = path.rpartition("/")
            return (self._range(outer or None), self.string(name)), b""

        return self._define(Record.RANGE, path, describe)

    def _detail(self, detail):
        match detail:
            case Launch(name, grid, block, shared_bytes):
                return layout.LAUNCH_DETAIL.pack(self.string(name), *grid, *block, shared_bytes)
            case Copy():
                return layout.COPY_DETAIL.pack(*detail)
            case Subject(handle, context, name, size):
                handle = self._stack(handle) if isinstance(handle, tuple) else handle
                if isinstance(handle, Graph):
                    handle = self._define(Record.GRAPH, handle, self._describe_graph)
                fields = handle, self._context(context), self.string(name), size
                return layout.SUBJECT_DETAIL.pack(*fields)
        return b""

    def entry(self, call):
        self._call_numbers[call] = len(self._call_numbers) + 1
        self.add(
            Record.CALL,
            self._thread(call.thread),
            self._start_ns + call.at,
            self._stack(call.stack),
            self._stream(call.stream),
            self._range(call.range) if self._version == 1 else self._stack(call.forward),
            self._api(call.api),
            call.flags | (layout.CallFlag.BACKWARD if call.forward else 0),
            tail=self._detail(call.detail),
        )

    def exit(self, call):
        tail = b""
        if call.polls:
            stream = self._stream(call.stream)
            tail = layout.POLL_DETAIL.pack(call.detail.handle, stream, call.polls)
        elif pair := call.faults or call.pointed_kib or call.image:
            tail = layout.PAIR_DETAIL.pack(*pair)
        fields = self._start_ns + call.until, call.result, call.return_flags
        self.add(Record.RETURN, self._thread(call.thread), *fields, tail=tail)

    def progress(self, stream, seen, marks):
        pending_ns, done_ns = (time and self._start_ns + time for time in seen)
        self.add(Record.PROGRESS, self._stream(stream), pending_ns, done_ns, marks)

    def late_mark(self, stream, at):
        self.add(Record.LATE_MARK, self._stream(stream), self._start_ns + at)

    def activity(self, kind, call, start, end, detail):
        tail = detail.to_bytes(8, "little") if isinstance(detail, int) else self._detail(detail)
        number = self._call_numbers[call] if call else 0
        self.add(
            Record.ACTIVITY, kind, number, self._start_ns + start, self._start_ns + end, tail=tail
        )

    def range_begin(self, opened, at):
        name = opened.name.encode(errors="surrogateescape")
        fields = self._thread(opened.thread), self._start_ns + at, opened.handle, 0, len(name)
        self.add(Record.RANGE_BEGIN, *fields, tail=name)

    def range_end(self, opened, at):
        self.add(Record.RANGE_END, self._thread(opened.thread), self._start_ns + at, opened.handle)

    def sample(self, sample):
        since, cpu_ns, delay_ns = self._clocks.get(sample.thread, (0, 0, 0))
        cpu_ns += round((sample.at - since) * sample.running)
        delay_ns += round((sample.at - since) * sample.delayed)
        self._clocks[sample.thread] = sample.at, cpu_ns, delay_ns
        self.add(
            Record.HOST_SAMPLE,
            self._thread(sample.thread),
            self._start_ns + sample.at,
            cpu_ns,
            delay_ns,
            self._stack(sample.stack),
            self._stack(sample.holder),
            sample.flags,
            sample.blocked_on,
        )

    def communicator(self, member):
        return self._define(
            Record.COMMUNICATOR, member, lambda m: ((m.identity, m.size, m.rank), b"")
        )

    def nccl_operation(self, record, thread, at, op):
        where = self.communicator(op.communicator), self._stack(op.stack)
        what = op.sequence, op.size, op.peer, op.kind, op.data_type, op.flags
        self.add(record, self._thread(thread), self._start_ns + at, *where, *what)

    def nccl_return(self, thread, at, result):
        self.add(Record.NCCL_RETURN, self._thread(thread), self._start_ns + at, result)

    def verbatim(self, record):
        self.records.append(record)

    def heartbeat(self, now):
        self.add(Record.HEARTBEAT, self._start_ns + now)

    def note(self, kind, count, text):
        self.add(Record.NOTE, kind, count, self.string(text))

    def stream_end(self, stream):
        self.add(Record.STREAM_END, self._stream(stream))


def split_into_segments(records, segment_bytes, version=layout.VERSION):
    """The contents of each file. All but the last end with a next-segment record."""
    link = layout.pack(Record.NEXT_SEGMENT)
    segments = [bytearray(layout.SEGMENT_HEADER.pack(layout.MAGIC, version, 0))]
    for record in records:
        if len(segments[-1]) + len(record) + len(link) > segment_bytes:
            segments[-1] += link
            header = layout.SEGMENT_HEADER.pack(layout.MAGIC, version, len(segments))
            segments.append(bytearray(header))
        segments[-1] += record
    return segments
