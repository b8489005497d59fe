#!/usr/bin/env python3
"""Measures what stallblame costs on a GPU, beside Nsight Systems, in interleaved rounds.

To add a row, add it to a workload's rows, and have the program print `figure KEY VALUE`.
"""

import argparse
import collections
import functools
import os
import re
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

import harness
import part_costs
import taking_turns
from profilers import Native, NsightSystems, Profiler, RunError, Stallblame
from workers import WORKS

WORK = "tests/benchmarks/overhead_work"
UNIT_SCALES = {"us": 1e-3, "s": 1.0, "kB": 1e-3, "% of a core": 1.0}

# Each row's values under each profiler, in order of round.
Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Row:
    key: str  # a figure that the program prints, or "seconds" or "recording_bytes" of the run
    label: str
    unit: str


@dataclass(frozen=True)
class Workload:
    command: str  # relative to the build
    rows: tuple[Row, ...]
    only: tuple[str, ...] = ()  # the profilers that it makes sense under, if not all
    max_rounds: int = sys.maxsize
    once: tuple[str, ...] = ()  # the profilers that take too long over it for more rounds


def per_call(batches: int) -> Workload:
    rows = (
        Row("launch", "empty launch, among 50 kernels and sites", "us"),
        Row("launch_and_copy", "launch and a 4-byte copy back", "us"),
        Row("launch_mark_and_copy", "the same, with an event of its own between them", "us"),
        Row("copy", "4-byte copy to the device", "us"),
        Row("short_kernels", "20 us kernel, GPU-bound", "us"),
        Row("graph", "replay of a graph of 100 empty kernels", "us"),
        Row("one_thread", "empty launch, 1 thread with its own stream", "us"),
        Row("eight_threads", "empty launch, 8 threads with their own streams", "us"),
    )
    return Workload(f"{WORK} calls {batches}", rows)


def whole_program(command: str, label: str, once: tuple[str, ...] = ()) -> Workload:
    rows = (
        Row("seconds", f"start to printed answer, {label}", "s"),
        Row("recording_bytes", f"recording size, {label}", "kB"),
    )
    return Workload(command, rows, max_rounds=3, once=once)


def watcher() -> Workload:
    rows = (
        Row("watcher_idle", "watcher, program idle", "% of a core"),
        Row("watcher_launching", "watcher, launching but not stalled", "% of a core"),
        Row("watcher_stalled", "watcher, in one 5 s stall", "% of a core"),
        Row("watcher_short_kernels", "watcher, in stalls behind 20 us kernels", "% of a core"),
        Row("watcher_threads", "watcher, 8 threads launching", "% of a core"),
        Row("watcher_waiting_threads", "watcher, 8 threads launching and waiting", "% of a core"),
    )
    return Workload(f"{WORK} watcher 5", rows, only=("stallblame",), max_rounds=1)


def chosen_workloads(options: argparse.Namespace) -> list[Workload]:
    workloads = [] if options.no_calls else [per_call(options.batches)]
    if options.short_program:
        workloads.append(whole_program("cuda_kernels/nbody full-blocks", "a short program"))
    if options.element_writes:
        fill = f"cuda_kernels/elementwise_fill element-wise {options.element_writes // 2}"
        label = f"{options.element_writes:,} element writes"
        workloads.append(whole_program(fill, label, once=("nsys",)))
    if options.watcher:
        workloads.append(watcher())
    return workloads


def run_once(workload: Workload, profiler: Profiler) -> dict[str, float]:
    program, *arguments = workload.command.split()
    answer = any(row.key == "seconds" for row in workload.rows)
    with tempfile.TemporaryDirectory() as folder:
        outcome = profiler.run([str(harness.BUILD / program), *arguments], Path(folder), answer)
    printed = re.findall(r"figure (\w+) ([\d.]+)", outcome.stdout)
    figures = {key: float(value) for key, value in printed}
    figures |= {"seconds": outcome.seconds, "recording_bytes": outcome.recording_bytes}
    if missing := [row.key for row in workload.rows if row.key not in figures]:
        raise RunError(f"the program printed no figure for {missing}:\n{outcome.stdout[-1000:]}")
    return figures


def measure(
    workload: Workload, profilers: list[Profiler], rounds: int, failed: set[str]
) -> dict[Row, Samples]:
    """A profiler that fails is added to `failed` and left out from then on."""
    samples: dict[Row, Samples] = {row: collections.defaultdict(list) for row in workload.rows}
    profilers = [each for each in profilers if not workload.only or each.name in workload.only]
    if not workload.only:
        # Fills the driver's cache of compiled kernels, or the first in line would pay for that.
        run_once(workload, Native())
    for round_index in range(min(rounds, workload.max_rounds)):
        # Each round starts with another profiler, so that drift falls on all alike.
        start = round_index % max(len(profilers), 1)
        for profiler in profilers[start:] + profilers[:start]:
            if profiler.name in failed or (round_index and profiler.name in workload.once):
                continue
            try:
                figures = run_once(workload, profiler)
            except RunError as error:
                print(f"{profiler.name} failed: {error}", file=sys.stderr)
                failed.add(profiler.name)
                continue
            for row in workload.rows:
                samples[row][profiler.name].append(figures[row.key] * UNIT_SCALES[row.unit])
    return samples


def print_row(row: Row, samples: Samples) -> None:
    medians = {name: statistics.median(values) for name, values in samples.items()}
    native = medians.get("native", 0.0)
    nsys_adds = medians.get("nsys", native) - native
    print(f"{row.label} ({row.unit})")
    for name, values in samples.items():
        line = f"  {name:<11}{medians[name]:10.2f}  [{min(values):9.2f} ..{max(values):9.2f}]"
        added = medians[name] - native
        if name != "native" and native:
            line += f"  {added:+8.2f}  {medians[name] / native:6.3f} x native"
        if name not in ("native", "nsys") and nsys_adds > 0:
            line += f"  {added / nsys_adds:6.3f} of what nsys adds"
        print(line, flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--rounds", type=int, default=5, help="rounds of the per-call rows (default: 5)")
    add("--batches", type=int, default=16, help="batches of calls in each run (default: 16)")
    add("--without", action="append", default=[], choices=["cupti", "nsys"], help="leave it out")
    add("--nsys", type=Path, help="the nsys program, if it is not found")
    add("--no-calls", action="store_true", help="leave out the per-call rows")
    add("--short-program", action="store_true", help="add a short program's time and size")
    add(
        "--element-writes",
        type=int,
        nargs="?",
        const=500_000,
        metavar="N",
        help="add the time and size for N element writes (default: 500000, a minute under nsys)",
    )
    add_turns = functools.partial(add, dest="turns", action="append_const", default=[])
    add_turns("--launches", const=taking_turns.measure_calls, help="add two rows in many processes")
    add_turns("--pytorch", const=taking_turns.measure_pytorch, help="add a launch-bound step")
    add("--parts", nargs="+", choices=WORKS, help="add what each part costs there")
    add("--seconds", type=float, default=40, help="for each workload of --parts (default: 40)")
    add("--keep", type=Path, metavar="DIR", help="keep those recordings in this new folder")
    add("--one-core", action="store_true", help="pin everything to one core")
    add("--watcher", action="store_true", help="add the watcher thread's CPU use")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if not harness.has_gpu():
        print("overhead.py: no GPU was found", file=sys.stderr)
        return 2
    if options.one_core:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    profilers: list[Profiler] = [Native(), Stallblame(cupti=False), Stallblame(cupti=True)]
    if nsys := options.nsys or NsightSystems.find():
        profilers.append(NsightSystems(nsys))
    elif "nsys" not in options.without:
        print("overhead.py: nsys was not found; name it with --nsys", file=sys.stderr)
    profilers = [profiler for profiler in profilers if profiler.name not in options.without]

    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        print(harness.execute(*query, env=harness.environment("gpu")).stdout.strip())
    print("Each line: the median of the rounds, [least .. most], and what it adds.\n")
    failed: set[str] = set()
    for workload in chosen_workloads(options):
        try:
            rows = measure(workload, profilers, options.rounds, failed)
        except RunError as error:
            print(f"overhead.py: {error}", file=sys.stderr)
            return 1
        for row, samples in rows.items():
            print_row(row, samples)
    for measure_turns in options.turns:
        with tempfile.TemporaryDirectory() as scratch:
            figures = measure_turns(profilers, options.keep or Path(scratch))
        for (label, unit), samples in figures.items():
            print_row(Row("", label, unit), samples)
    if options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            part_costs.measure(options.keep or Path(scratch), options.parts, options.seconds)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
