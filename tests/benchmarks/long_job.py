#!/usr/bin/env python3
"""Shows on the simulated driver that memory and disk stay bounded however long a job is."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

import harness

PROGRAM = harness.BUILD / "tests" / "benchmarks" / "irregular_calls"
MB = 1_000_000
MOST_SHIM_BYTES = 32 * MB
MOST_ANALYSIS_BYTES = 100 * MB
MOST_GROWTH_BYTES = 5 * MB
NATIVE_CALLS = 1_000_000
SAMPLE_EVERY_S = 0.005
SAMPLING_TIME_FRACTION = 20


def environment(**extra: object) -> dict[str, str]:
    return dict(harness.environment(SIMCUDA_COSTS=0, **extra))


def disk_bytes(folder: Path) -> int:
    """Of the processes' files and totals. Sizes follow the listing, so no move counts twice."""
    total = 0
    with contextlib.suppress(FileNotFoundError):
        for path in list(folder.iterdir()):
            if "symbols." not in path.name and "report." not in path.name:
                with contextlib.suppress(FileNotFoundError):
                    total += path.stat().st_size
    return total


class DiskPeak:
    """Samples a folder's size while the context lasts."""

    def __init__(self, folder: Path) -> None:
        self.bytes = 0
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample, args=(folder,))

    def _sample(self, folder: Path) -> None:
        pause_s = SAMPLE_EVERY_S
        while not self._done.wait(pause_s):
            began = time.thread_time()
            self.bytes = max(self.bytes, disk_bytes(folder))
            pause_s = max(SAMPLE_EVERY_S, SAMPLING_TIME_FRACTION * (time.thread_time() - began))

    def __enter__(self) -> "DiskPeak":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()


def reported_counts(result: dict[str, Any], calls: dict[str, int]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for stall in result["stalls"]:
        counts[stall["call"]] += stall["count"]
    return {call: counts[call] for call in calls}


def peak_bytes_of(child: subprocess.Popen[str]) -> int:
    """Waits for the child. The peak is that of the largest process in its family."""
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{child.args!s} failed")
    return usage.ru_maxrss * 1024


@dataclass
class Outcome:
    program_bytes: int
    run_bytes: int
    report_bytes: int
    disk_peak_bytes: int
    disk_bytes: int
    seconds: float
    answer_delay_s: float
    exact: bool
    reached_limit: bool


def helpers_of(folder: Path) -> dict[int, str]:
    """The names of the processes that the shim started for the folder, by pid."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"retain\0{folder}/" in (entry / "cmdline").read_text(errors="replace"):
                found[int(entry.name)] = (entry / "comm").read_text().strip()
    return found


def peak_bytes_of_helpers(folder: Path) -> int:
    peaks_kb = [0]
    for pid in helpers_of(folder):
        with contextlib.suppress(OSError, IndexError):
            status = Path(f"/proc/{pid}/status").read_text()
            peaks_kb.append(int(status.split("VmHWM:")[1].split()[0]))
    return max(peaks_kb) * 1024


def measure(
    folder: Path, calls: int, max_size: int, calls_per_second: int, without_run: bool
) -> Outcome:
    launcher = [harness.EXEC_WRAPPER] if without_run else [harness.STALLBLAME, "run", "-o", folder]
    words = [str(word) for word in (*launcher, "--", PROGRAM, calls, calls_per_second, "hold")]
    env = environment(STALLBLAME_OUTPUT=folder, STALLBLAME_MAX_SIZE=max_size)
    pipe = subprocess.PIPE
    began = time.monotonic()
    with (
        DiskPeak(folder) as disk,
        subprocess.Popen(words, env=env, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as run,
    ):
        assert run.stdin and run.stdout and run.stderr
        truth = json.loads(run.stdout.readline())
        helper_bytes = peak_bytes_of_helpers(folder)
        run.stdin.close()
        ended = time.monotonic()
        run.stderr.readline()
        answered = time.monotonic()
        run.stderr.read()
        run_bytes = max(peak_bytes_of(run), helper_bytes)

    words = [str(harness.STALLBLAME), "report", "--format", "json", str(folder)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as report:
        assert report.stdout
        result = json.load(report.stdout)
        report_bytes = peak_bytes_of(report)
    return Outcome(
        program_bytes=truth["peak_bytes"],
        run_bytes=run_bytes,
        report_bytes=report_bytes,
        disk_peak_bytes=disk.bytes,
        disk_bytes=disk_bytes(folder),
        seconds=ended - began,
        answer_delay_s=answered - ended,
        exact=reported_counts(result, truth["counts"]) == truth["counts"],
        reached_limit=any(note["id"] == "size-limit" for note in result["notes"]),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--max-megabytes", type=int, default=1000, help="the size limit")
    parser.add_argument("--calls-per-second", type=int, default=0, help="at most; 0 for no limit")
    parser.add_argument("--without-run", action="store_true", help="use stallblame-exec")
    options = parser.parse_args()

    native = harness.execute(PROGRAM, NATIVE_CALLS, env=environment())
    native_bytes = json.loads(native.stdout)["peak_bytes"]
    max_size = options.max_megabytes * MB
    print("      calls  seconds  to answer  shim MB  run MB  report MB  disk MB  peak MB  counts")
    outcomes = []
    for calls in sorted(options.calls):
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, "rec")
            got = measure(folder, calls, max_size, options.calls_per_second, options.without_run)
        outcomes.append(got)
        counts = "exact" if got.exact else "cut short" if got.reached_limit else "WRONG"
        print(
            f"{calls:11,} {got.seconds:8.1f} {got.answer_delay_s:8.2f} s"
            f" {(got.program_bytes - native_bytes) / MB:8.1f} {got.run_bytes / MB:7.1f}"
            f" {got.report_bytes / MB:10.1f} {got.disk_bytes / MB:8.1f}"
            f" {got.disk_peak_bytes / MB:8.1f}  {counts}",
            flush=True,
        )

    first, last = outcomes[0], outcomes[-1]
    checks = {
        "counts are exact": all(got.exact for got in outcomes),
        "disk stays under the limit": all(got.disk_peak_bytes <= max_size for got in outcomes),
        "shim memory is small": last.program_bytes - native_bytes < MOST_SHIM_BYTES,
        "shim memory is flat": last.program_bytes - first.program_bytes < MOST_GROWTH_BYTES,
        "analysis memory is small": max(last.run_bytes, last.report_bytes) < MOST_ANALYSIS_BYTES,
        "analysis memory is flat": last.run_bytes - first.run_bytes < MOST_GROWTH_BYTES
        and last.report_bytes - first.report_bytes < MOST_GROWTH_BYTES,
    }
    for claim, holds in checks.items():
        if not holds:
            print(f"FAILED: {claim}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
