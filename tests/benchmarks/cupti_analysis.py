#!/usr/bin/env python3
"""Shows that the analysis of long --cupti recordings is linear in time, and flat in memory.

The simulated driver has no CUPTI, so the recordings are synthetic. It needs no GPU.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

import harness
from harness import US
from synthetic.traced_job import TracedJob

MB = 1_000_000
MOST_BYTES = 100 * MB
MOST_GROWTH_BYTES = 10 * MB
MOST_SLOWING = 2
QUEUE_DEPTH = 500
RECORDS = 900_000, 2_700_000  # even the fewer fill the analysis's window


def launches(job: TracedJob, ns: int, streams: int) -> None:
    for number in range(QUEUE_DEPTH):
        job.launch(ns, job.streams[number % streams])
    job.wait()


def launch_and_copy(job: TracedJob) -> None:
    job.launch(20 * US)
    job.copy_back()


def launch_and_wait(job: TracedJob) -> None:
    job.launch(20 * US)
    job.wait()


def replays(job: TracedJob, nodes: int, between_waits: int) -> None:
    for _ in range(between_waits):
        job.replay(nodes)
    job.wait()


def migrations(job: TracedJob) -> None:
    job.fault(5000)
    job.wait()


STEPS: dict[str, Callable[[TracedJob], None]] = {
    "launches": partial(launches, ns=2 * US, streams=1),
    "full-queue": partial(launches, ns=20 * US, streams=1),
    "streams": partial(launches, ns=20 * US, streams=64),
    "launch-and-copy": launch_and_copy,
    "launch-and-wait": launch_and_wait,
    "copies": TracedJob.copy_back,
    "small-graphs": partial(replays, nodes=4, between_waits=1),
    "graphs": partial(replays, nodes=100, between_waits=1),
    "queued-graphs": partial(replays, nodes=1000, between_waits=100),
    "huge-graphs": partial(replays, nodes=30_000, between_waits=1),
    "migrations": migrations,
}


def write(folder: str, work: str, records: int) -> int:
    """Returns the number of activity records."""
    job = TracedJob()
    while job.activities + 2 * len(job.process.calls) < records:
        STEPS[work](job)
    job.process.write(folder)
    return int(job.activities)


@dataclass
class Cost:
    ns_per_activity: float
    peak_bytes: int


def measure(work: str, records: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        # Elsewhere, since a child's peak memory starts from its parent's.
        with multiprocessing.Pool(1) as pool:
            activities = pool.apply(write, (folder, work, records))
        words = [str(harness.STALLBLAME), "report", folder]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as report:
            _, status, usage = os.wait4(report.pid, 0)
            report.returncode = os.waitstatus_to_exitcode(status)
    if report.returncode:
        sys.exit(f"the report on {work} failed")
    return Cost((usage.ru_utime + usage.ru_stime) * 1e9 / activities, usage.ru_maxrss * 1024)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", help=f"only these, of {', '.join(STEPS)}")
    options = parser.parse_args()
    if unknown := set(options.works) - set(STEPS):
        parser.error(f"there is no work called {min(unknown)}")

    print(f"{'':16} us for each record  peak MB")
    failed = False
    for work in options.works or STEPS:
        short, long = (measure(work, records) for records in RECORDS)
        checks = {
            "time is linear": long.ns_per_activity < MOST_SLOWING * short.ns_per_activity,
            "memory is small": long.peak_bytes < MOST_BYTES,
            "memory is flat": long.peak_bytes - short.peak_bytes < MOST_GROWTH_BYTES,
        }
        failures = [f"FAILED: {claim}" for claim, holds in checks.items() if not holds]
        failed |= bool(failures)
        print(
            f"{work:16} {short.ns_per_activity / US:7.2f} {long.ns_per_activity / US:7.2f}",
            f"{short.peak_bytes / MB:6.0f} {long.peak_bytes / MB:4.0f}",
            *failures,
            flush=True,
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
