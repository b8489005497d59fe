"""Recordings of a training loop with steps of given lengths, for the formats, diff and check."""

from harness import MS, US
from synthetic import SCRIPT, BlockedOn, Frame, Process, SampleFlag

LOAD, COLLECT, LAUNCH, WAIT = 41, 42, 50, 53
HOST_NS, WORK_NS = 2 * MS, 8 * MS
STEP_NS = HOST_NS + WORK_NS + 20 * US


def looping(count, *, host=HOST_NS, work=WORK_NS, pauses=None, longer=None, shift=0, **identity):
    """Each step reads for `host` with the GPU idle, launches two kernels that take `work`, and
    waits for them, in an NVTX range. `pauses` gives some steps a collection, and `longer` adds to
    their second kernel; both map an index to a time. `shift` moves the script's lines down."""
    process = Process(**identity)
    now = MS

    def line(number):
        return Frame(SCRIPT, number + shift)

    for index in range(count):
        start = now
        process.sample(now, now + host, site=line(LOAD), blocked_on=BlockedOn.IO, every=host // 2)
        now += host
        if pause := (pauses or {}).get(index):
            process.sample(now, now + pause, site=line(COLLECT), flags=SampleFlag.COLLECTING)
            now += pause
        ends = now + work + (longer or {}).get(index, 0)
        process.launch("forward", at=now, ends=now + 2 * MS, site=line(LAUNCH))
        process.launch("backward", at=now + 10 * US, ends=ends, site=line(LAUNCH + 1))
        process.sync_stream(at=now + 20 * US, until=ends + 5 * US, site=line(WAIT))
        now = ends + 20 * US
        process.push("step", at=start, until=now - 1)
    return process
