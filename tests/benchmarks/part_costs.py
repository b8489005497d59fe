"""Measures what each part of the shim costs, with a build that can switch them off.

Processes differ by more than a part costs, and a shared host's speed changes within a second. So
each turn with parts on lies between two of the same process with none, and is compared with those.
"""

import dataclasses
import itertools
import json
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
from profilers import Native, SwitchableShim
from workers import CALLS_PROGRAM, PYTORCH_PROGRAM, WORKS, Work, Worker, connected, start, turns_ms

PROCESSES = 3

# The bits of shim/core/parts.h that are off in each row.
NOTHING = 31
DEFAULTS = "the defaults"
ROWS = {
    "calls alone": 30,
    DEFAULTS: 0,
    "calls and stacks": 28,
    "and forward lines": 24,
    "and marks": 16,
    "and a mark for each launch": 48,
    "a sample each 2 ms": 64,
}
# These two count most: what is paid, and what is left with no mark or sample at all.
ROUND = [*ROWS, DEFAULTS, "calls and stacks"]

# The duties of call_turns.cu, which it carries out itself in a process without the shim.
FLOOR_ROWS = {"the clock, around each call": 1, "an event after the launch": 2, "both": 3}

# A turn's milliseconds, and the mean of the two around it.
Pair = tuple[float, float]


def take_rounds(
    connection: socket.socket, work: str, seconds: float, pairs: dict[str, list[Pair]]
) -> None:
    deadline = time.monotonic() + seconds
    rows, order, bare = (
        (FLOOR_ROWS, [*FLOOR_ROWS], 0) if work == "floor" else (ROWS, ROUND, NOTHING)
    )
    settings = [bare, *itertools.chain(*[(rows[row], bare) for row in order * 2])]
    while time.monotonic() < deadline:
        # The first turn follows a pause.
        _, *times = turns_ms(connection, work, [bare, *settings], in_range=work != "floor")
        for index, row in enumerate(order * 2):
            before, own, after = times[2 * index : 2 * index + 3]
            pairs[row].append((own, (before + after) / 2))


def median_and_interval(values: list[float]) -> tuple[float, float, float]:
    """The interval holds the true median at 95% confidence."""
    values = sorted(values)
    middle, margin = len(values) // 2, min(round(len(values) ** 0.5), (len(values) - 1) // 2)
    return values[middle], values[middle - margin], values[middle + margin]


def print_costs(work: Work, pairs: dict[str, list[Pair]]) -> None:
    unit = work.unit
    bare = statistics.median(around for _, around in itertools.chain(*pairs.values())) * work.scale
    print(f"{work.label}: {bare:.2f} {unit} with no part on")
    for row, row_pairs in pairs.items():
        share, low, high = median_and_interval([own / around - 1 for own, around in row_pairs])
        print(
            f"  {row:<28}{share:+7.2%} [{low:+7.2%} ..{high:+7.2%}]"
            f"  {share * bare:+.3f} {unit}, in {len(row_pairs)} turns"
        )


def print_estimate(work: str, workers: list[Worker], pairs: list[Pair]) -> None:
    """Both figures are about the very same turns, so the host's speed is the same for both."""

    def estimate_ns(worker: Worker) -> int:
        (process,) = harness.report("--range", work, worker.folder / "recording")["processes"]
        return int(process["overhead_ns"])

    with ThreadPoolExecutor() as pool:
        estimate_ms = sum(pool.map(estimate_ns, workers)) / 1e6 / len(pairs)
    share = statistics.median(own / around - 1 for own, around in pairs)
    measured_ms = share * statistics.median(around for _, around in pairs)
    print(
        f"  the report says that the defaults add {estimate_ms * WORKS[work].scale:.3f}"
        f" {WORKS[work].unit}, which is off by {estimate_ms / measured_ms - 1:+.0%}",
        flush=True,
    )


def measure_program(folder: Path, program: list[str], works: list[str], seconds: float) -> None:
    shim = SwitchableShim(cupti=False)
    workers = [start("parts", shim, folder / str(n), program) for n in range(PROCESSES)]
    pairs: dict[str, dict[str, list[Pair]]] = {work: {row: [] for row in ROWS} for work in works}
    with connected(workers) as turns:
        for work, (_, connection) in itertools.product(works, turns):
            turns_ms(connection, work, [0] * WORKS[work].learning_turns)
            share = WORKS[work].share_of_seconds / PROCESSES
            take_rounds(connection, work, seconds * share, pairs[work])
    (folder / "times.json").write_text(json.dumps(pairs))
    for work in works:
        print_costs(WORKS[work], pairs[work])
        print_estimate(work, workers, pairs[work][DEFAULTS])


def measure_floor(folder: Path, seconds: float) -> None:
    """What any recorder that marks work and times calls must add to a launch and a copy."""
    work = WORKS["launch_and_copy"]
    workers = [start("floor", Native(), folder / str(n), CALLS_PROGRAM) for n in range(PROCESSES)]
    pairs: dict[str, list[Pair]] = {row: [] for row in FLOOR_ROWS}
    with connected(workers) as turns:
        for _, connection in turns:
            take_rounds(connection, "floor", seconds * work.share_of_seconds / PROCESSES, pairs)
    print_costs(dataclasses.replace(work, label=f"{work.label}, without the shim"), pairs)


def measure(folder: Path, works: list[str], seconds: float) -> None:
    if calls := [work for work in works if WORKS[work].calls_in_turn]:
        measure_program(folder / "calls", CALLS_PROGRAM, calls, seconds)
    if "launch_and_copy" in works:
        measure_floor(folder / "floor", seconds)
    if steps := [work for work in works if not WORKS[work].calls_in_turn]:
        measure_program(folder / "steps", [*PYTORCH_PROGRAM, "parts", *steps], steps, seconds)
