#!/usr/bin/env python3
"""Measures the time and memory of one report on many ranks, of which one is late."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

from harness import STALLBLAME
from large_job import STRAGGLER, write_job

TARGET_CORES = 16
MOST_SECONDS = {1024: 5, 10240: 60}
MOST_MEGABYTES = 1000
SAMPLE_EVERY_S = 0.05


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_megabytes: float
    opening: str


def resident_bytes_of_family(pid: int) -> int:
    """The report's and its workers', with shared pages counted for each."""
    total = 0
    for entry in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = entry.read_text().rpartition(")")[2].split()
            if pid in (int(entry.parent.name), int(fields[1])):
                total += int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
    return total


def measure(folder: Path, form: str, workers: int) -> Cost:
    command = [str(STALLBLAME), "report", "--format", form, str(folder)]
    env = os.environ | {"STALLBLAME_WORKERS": str(workers)}
    began, peak_bytes = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(command, stdout=output, env=env)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            peak_bytes = max(peak_bytes, resident_bytes_of_family(child.pid))
            time.sleep(SAMPLE_EVERY_S)
        wall_s = time.monotonic() - began
        _, status, usage = ended
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"stallblame report ended with status {child.returncode}")
        output.seek(0)
        opening = output.read(2000)
    peak_bytes = max(peak_bytes, usage.ru_maxrss * 1024)
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6, opening)


def main() -> int:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", nargs="*", type=int, default=list(MOST_SECONDS))
    parser.add_argument("--formats", nargs="+", default=["text", "json"])
    parser.add_argument("--workers", type=int, default=min(cores, TARGET_CORES))
    parser.add_argument("--jobs", type=Path, help="make the jobs here, unless they are there")
    options = parser.parse_args()

    print(f"{options.workers} workers on {cores} cores")
    print("ranks  format  wall time  CPU time  peak memory  names the late rank")
    is_right = is_quick = True
    for size in options.ranks:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.jobs or Path(scratch)) / str(size)
            if not folder.exists():
                write_job(folder, size)
            for form in options.formats:
                cost = measure(folder, form, options.workers)
                names_it = f"rank {STRAGGLER} " in cost.opening.lower()
                is_right &= names_it and cost.peak_megabytes < MOST_MEGABYTES
                is_quick &= cost.wall_s < MOST_SECONDS.get(size, cost.wall_s + 1)
                print(
                    f"{size:5}  {form:6}  {cost.wall_s:7.2f} s  {cost.cpu_s:6.1f} s  "
                    f"{cost.peak_megabytes:8.0f} MB  {'yes' if names_it else 'no'}",
                    flush=True,
                )
    print(f"right, and under {MOST_MEGABYTES} MB: {'yes' if is_right else 'no'}")
    print(f"within the times for {TARGET_CORES} cores: {'yes' if is_quick else 'no'}")
    return 0 if is_right and (is_quick or options.workers < TARGET_CORES) else 1


if __name__ == "__main__":
    sys.exit(main())
