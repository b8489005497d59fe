"""Times a PyTorch step under each tool. Processes differ from each other by more than the tools
do, so each tool gets several, which all stay alive and take turns."""

import collections
import os
import random
import statistics
import subprocess
import time
from pathlib import Path

import harness
from profilers import Native, Profiler
from workers import PYTORCH_PROGRAM, connected, start, turns_ms

TURNS = 40
STEPS_IN_TURN = 3
PROCESSES = {"native": 12, "stallblame": 12, "nsys": 2}

Figures = dict[tuple[str, str], dict[str, list[float]]]


def report_cost(recording: Path) -> tuple[float, float]:
    """Seconds and megabytes, with symbols read afresh from the libraries."""
    (recording / "symbols.json").unlink(missing_ok=True)
    began = time.perf_counter()
    command = [str(harness.STALLBLAME), "report", str(recording)]
    usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)[2]
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def measure(profilers: list[Profiler], folder: Path) -> Figures:
    tools = [(profiler.name, profiler) for profiler in profilers] + [("torch.profiler", Native())]
    workers = [
        start(name, profiler, folder / f"{name}-{copy}", [*PYTORCH_PROGRAM, name, "step"])
        for name, profiler in tools
        for copy in range(PROCESSES.get(name, 1))
    ]
    times_ms: dict[Path, list[float]] = collections.defaultdict(list)
    with connected(workers) as turns:
        for _ in range(TURNS):
            random.shuffle(turns)
            for worker, connection in turns:
                steps_ms = turns_ms(connection, "step", [0] * STEPS_IN_TURN)
                # A median would hide what comes now and then, such as a sample.
                times_ms[worker.folder].append(statistics.mean(steps_ms))

    figures: Figures = collections.defaultdict(lambda: collections.defaultdict(list))
    for worker in workers:
        step = figures["launch-bound PyTorch training step", "ms"]
        step[worker.name].append(statistics.median(times_ms[worker.folder]))
        if size := worker.profiler.recording_bytes(worker.folder):
            figures["recording size, PyTorch steps", "kB"][worker.name].append(size / 1e3)
        if worker.name == "stallblame":
            seconds, megabytes = report_cost(worker.folder / "recording")
            figures["report on the PyTorch recording", "s"][worker.name].append(seconds)
            figures["report on the PyTorch recording", "MB"][worker.name].append(megabytes)
    return figures
