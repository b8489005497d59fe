"""Feeds synthetic recordings to `stallblame run`, so that it packs and drops their segments."""

import json
import sys

import harness
from harness import MS, US
from synthetic import Process

FEEDER = [sys.executable, harness.SUPPORT / "feed_segments.py"]
# Each takes a disk block when packed, so a few dozen of them call for dropping under 1 MB.
TINY_SEGMENT_BYTES = 1024


def feed(source, folder, *flags, drop=True):
    flags = ["--max-size", "1MB", *flags] if drop else flags
    return harness.record(folder, *FEEDER, source, *["heads"] * drop, flags=flags)


def unordered(value):
    """Equal totals come in the order in which they were met."""
    if isinstance(value, dict):
        return {key: unordered(item) for key, item in value.items()}
    if isinstance(value, list):
        return sorted(map(unordered, value), key=lambda item: json.dumps(item, sort_keys=True))
    return value


ROUNDS = 60
ROUND_NS = 100 * MS
OLD_SYNC_LINE, WORKER_LINE = 2000, 2001


def rounds_of_launches(cupti):
    """Wherever it is cut, marks are pending and a call is open."""
    process = Process()
    if cupti:
        process.use_cupti()
    end = (ROUNDS + 1) * ROUND_NS
    slow, slower = process.stream(), process.stream()
    process.launch("old", MS, ends=end + 10 * MS, stream=slow)
    process.launch("oldest", 2 * MS, ends=end + 40 * MS, stream=slower)
    returned, worker = end + 40 * MS + 5 * US, process.thread()
    options = {"stream": slower, "thread": worker, "site": WORKER_LINE}
    process.call("cuStreamSynchronize", 3 * MS, returned, **options)
    for number in range(1, ROUNDS + 1):
        at = number * ROUND_NS
        for step in range(20):
            ends = at + (step + 1) * 2 * MS
            call = process.launch(f"k{step}", at + step * 10 * US, ends=ends)
            if cupti:
                process.activity(call, ends - MS, ends - 10 * step * US)
        options = {"stream": process.legacy, "site": 1000 + number}
        process.call("cuStreamSynchronize", at + MS // 2, ends + 5 * US, **options)
    process.launch("new", end, ends=end + 30 * MS, stream=slow)
    options = {"stream": slow, "site": OLD_SYNC_LINE}
    process.call("cuStreamSynchronize", end + MS, end + 30 * MS + 5 * US, **options)
    return process
