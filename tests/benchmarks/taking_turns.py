"""Times launch-bound work under each tool. Processes differ from each other by more than the tools
do, so each tool gets several, which all stay alive and take turns."""

import collections
import itertools
import os
import random
import statistics
import subprocess
import time
from pathlib import Path

import harness
from profilers import Native, Profiler
from workers import CALLS_PROGRAM, PYTORCH_PROGRAM, WORKS, Worker, connected, start, turns_ms

ROUNDS = 30
ROUNDS_FOR_CALLS = 14
TURNS_IN_ROUND = 3
PROCESSES = {"native": 12, "stallblame": 12, "nsys": 2}
NSYS_PROCESSES_FOR_CALLS = 6
CALLS = ["launch", "launch_and_copy"]

Figures = dict[tuple[str, str], dict[str, list[float]]]


def report_cost(recording: Path) -> tuple[float, float]:
    """Seconds and megabytes, with symbols read afresh from the libraries."""
    (recording / "symbols.json.gz").unlink(missing_ok=True)
    began = time.perf_counter()
    command = [str(harness.STALLBLAME), "report", str(recording)]
    usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)[2]
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def take_turns(workers: list[Worker], works: list[str], rounds: int) -> Figures:
    """Each process's median round."""
    times_ms: dict[tuple[str, Path], list[float]] = collections.defaultdict(list)
    with connected(workers) as turns:
        for work, (_, connection) in itertools.product(works, turns):
            turns_ms(connection, work, [0] * WORKS[work].learning_turns)
        for work, _ in itertools.product(works, range(rounds)):
            random.shuffle(turns)
            for worker, connection in turns:
                # The first follows a pause. A median would hide what comes only now and then.
                _, *others_ms = turns_ms(connection, work, [0] * (1 + TURNS_IN_ROUND))
                times_ms[work, worker.folder].append(statistics.mean(others_ms))

    figures: Figures = collections.defaultdict(lambda: collections.defaultdict(list))
    for name, worker in itertools.product(works, workers):
        figure = statistics.median(times_ms[name, worker.folder]) * WORKS[name].scale
        figures[WORKS[name].label, WORKS[name].unit][worker.name].append(figure)
    return figures


def measure_calls(profilers: list[Profiler], folder: Path) -> Figures:
    processes = PROCESSES | {"nsys": NSYS_PROCESSES_FOR_CALLS}
    workers = [
        start(profiler.name, profiler, folder / f"calls-{profiler.name}-{copy}", CALLS_PROGRAM)
        for profiler in profilers
        for copy in range(processes.get(profiler.name, 1))
    ]
    return take_turns(workers, CALLS, ROUNDS_FOR_CALLS)


def measure_pytorch(profilers: list[Profiler], folder: Path) -> Figures:
    tools = [(profiler.name, profiler) for profiler in profilers] + [("torch.profiler", Native())]
    workers = [
        start(name, profiler, folder / f"{name}-{copy}", [*PYTORCH_PROGRAM, name, "step"])
        for name, profiler in tools
        for copy in range(PROCESSES.get(name, 1))
    ]
    figures = take_turns(workers, ["step"], ROUNDS)
    for worker in workers:
        if size := worker.profiler.recording_bytes(worker.folder):
            figures["recording size, PyTorch steps", "kB"][worker.name].append(size / 1e3)
        if worker.name == "stallblame":
            seconds, megabytes = report_cost(worker.folder / "recording")
            figures["report on the PyTorch recording", "s"][worker.name].append(seconds)
            figures["report on the PyTorch recording", "MB"][worker.name].append(megabytes)
    return figures
