"""Recordings of a training loop whose GPU waits for the host, for the tests of the formats."""

from harness import MS, US
from synthetic import SCRIPT, BlockedOn, Frame, Process

STEPS = 10
LOADER = Frame(
    "/env/lib/site-packages/torch/utils/data/dataloader.py", 700, "_BaseDataLoaderIter.__next__"
)


def training(load=30 * MS, work=10 * MS, shift=0, script=SCRIPT, nvtx=None, **identity):
    """Each step loads a batch, two thirds of that by computing and the rest by reading, while the
    previous step's kernel runs. Then it waits for that kernel, sleeps 2 ms and launches the next.
    `shift` moves the script's lines down."""
    process = Process(**identity)
    loop, log, launch, wait = (Frame(str(script), line + shift) for line in (41, 45, 50, 43))
    now = MS
    process.launch("step", at=now, ends=now + work, site=launch, range=nvtx)
    for _ in range(STEPS):
        ends, now = now + work, now + 10 * US
        decoded, loaded = now + 2 * load // 3, now + load
        dataset = [Frame("/app/data.py", line, "Tiles.__getitem__") for line in (18, 17)]
        process.sample(now, decoded, site=[dataset[0], LOADER, loop])
        process.sample(decoded, loaded, site=[dataset[1], LOADER, loop], blocked_on=BlockedOn.IO)
        now = max(loaded, ends) + 5 * US
        process.sync_stream(at=loaded, until=now, site=wait, range=nvtx)
        process.sample(now, now + 2 * MS, site=log, blocked_on=BlockedOn.SLEEP)
        now += 2 * MS
        process.launch("step", at=now, ends=now + work, site=launch, range=nvtx)
    process.sync_stream(at=now + 10 * US, until=now + work + 5 * US, site=wait, range=nvtx)
    return process


def hung(**identity):
    """After the loop it waits 5 s for a lock, and is killed. Write it with `end=None`."""
    process = training(**identity)
    at = process.calls[-1].until
    process.sample(at, at + 5100 * MS, every=200 * MS, site=70, blocked_on=BlockedOn.LOCK)
    process.heartbeat(at + 5000 * MS)
    return process
