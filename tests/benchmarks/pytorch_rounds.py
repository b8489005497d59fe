"""Times a PyTorch step under each tool. Processes differ from each other by more than the tools
do, so each tool gets several, which all stay alive and take turns."""

import collections
import contextlib
import itertools
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import harness
from profilers import Native, Profiler, Stallblame, SwitchableShim

SCRIPT = Path(__file__).with_name("pytorch_step.py")
TURNS = 40
PROCESSES = {"native": 12, "stallblame": 12, "nsys": 2}
TIMEOUT_S = 120
LABELS = {
    "step": "launch-bound PyTorch training step",
    "generate": "eager generate()",
    "trainer": "Hugging Face Trainer's step",
    "products": "GPU-bound PyTorch loop",
}

PART_PROCESSES = 3
SHARE_OF_SECONDS = {"step": 1.0, "generate": 1.0, "trainer": 1.0, "products": 0.2}
# In these the shim learns which launches are short.
LEARNING_TURNS = {"step": 20, "generate": 10, "trainer": 3, "products": 1}
# The bits of shim/core/parts.h that are off in each row, and the row that it adds to. A round takes
# them in this order and then backwards, so that a drift falls on all alike.
PARTS = {
    "nothing": (31, None),
    "calls": (30, "nothing"),
    "stacks": (28, "calls"),
    "the defaults": (0, "nothing"),
    "forward lines": (24, "stacks"),
    "a mark for each launch": (48, "marks"),
    "marks": (16, "forward lines"),
    "a sample each 2 ms": (64, "marks"),
}

ESTIMATED_TURNS = 5
STEPS_IN_TURN = {"step": 3, "generate": 1, "trainer": 4, "products": 3}

PartTimes = dict[str, list[float]]
Figures = dict[tuple[str, str], dict[str, list[float]]]


@dataclass
class PartCosts:
    times_ms: PartTimes
    estimate_ms: float


@dataclass
class Worker:
    name: str
    profiler: Profiler
    folder: Path
    listener: socket.socket
    process: subprocess.Popen[bytes]
    times_ms: list[float] = field(default_factory=list)


def start(name: str, profiler: Profiler, folder: Path, works: list[str]) -> Worker:
    folder.mkdir(parents=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.settimeout(TIMEOUT_S)
    listener.bind(str(folder / "turns"))
    listener.listen()
    program = [sys.executable, str(SCRIPT), str(folder / "turns"), name, *works]
    command = [*profiler.prefix(folder), *program]
    env = harness.environment("gpu", LD_LIBRARY_PATH=profiler.library_path, OMP_NUM_THREADS=1)
    with (folder / "output.txt").open("wb") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    return Worker(name, profiler, folder, listener, process)


@contextlib.contextmanager
def connected(workers: list[Worker]) -> Iterator[list[tuple[Worker, socket.socket]]]:
    try:
        turns = [(worker, worker.listener.accept()[0]) for worker in workers]
        for _, connection in turns:
            connection.settimeout(TIMEOUT_S)
        yield turns
        for worker, connection in turns:
            connection.close()
            (worker.folder / "turns").unlink()
        for worker in workers:
            worker.process.wait(TIMEOUT_S)
    finally:
        for worker in workers:
            worker.process.terminate()


def turns_ms(connection: socket.socket, work: str, *options: object) -> list[float]:
    connection.sendall(f"{' '.join(map(str, [work, *options]))}\n".encode())
    return [float(word) for word in connection.makefile().readline().split()]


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
        start(name, profiler, folder / f"{name}-{copy}", ["step"])
        for name, profiler in tools
        for copy in range(PROCESSES.get(name, 1))
    ]
    with connected(workers) as turns:
        for _ in range(TURNS):
            random.shuffle(turns)
            for worker, connection in turns:
                worker.times_ms += turns_ms(connection, "step")

    figures: Figures = collections.defaultdict(lambda: collections.defaultdict(list))
    for worker in workers:
        step = figures[LABELS["step"], "ms"]
        step[worker.name].append(statistics.median(worker.times_ms))
        if size := worker.profiler.recording_bytes(worker.folder):
            figures["recording size, PyTorch steps", "kB"][worker.name].append(size / 1e3)
        if worker.name == "stallblame":
            seconds, megabytes = report_cost(worker.folder / "recording")
            figures["report on the PyTorch recording", "s"][worker.name].append(seconds)
            figures["report on the PyTorch recording", "MB"][worker.name].append(megabytes)
    return figures


def take_rounds(connection: socket.socket, work: str, seconds: float, into: PartTimes) -> None:
    deadline = time.monotonic() + seconds
    bits = [off for off, _ in PARTS.values()]
    while time.monotonic() < deadline:
        # The first turn follows a pause.
        _, *times = turns_ms(connection, work, bits[0], *bits, *reversed(bits))
        for index, part in enumerate(PARTS):
            into[part].append((times[index] + times[-1 - index]) / 2)


def estimate_ms(recording: Path, work: str) -> float:
    """What the report says that recording added to each of the steps in the ranges."""
    (process,) = harness.report("--range", work, recording)["processes"]
    return float(process["overhead_ns"]) / 1e6 / ESTIMATED_TURNS / STEPS_IN_TURN[work]


def measure_parts(folder: Path, works: list[str], seconds: float) -> dict[str, PartCosts]:
    """Each round tries every row of PARTS once. Processes differ by more than a part costs, so all
    the turns of a round are one process's. One more process gives the report's own estimate."""
    tools = [Stallblame(cupti=False), *[SwitchableShim(cupti=False)] * PART_PROCESSES]
    workers = [start("parts", tool, folder / f"parts-{n}", works) for n, tool in enumerate(tools)]
    times_ms: dict[str, PartTimes] = {work: {part: [] for part in PARTS} for work in works}
    with connected(workers) as turns:
        for work, (worker, connection) in itertools.product(works, turns):
            if worker is workers[0]:
                for option in [""] * LEARNING_TURNS[work] + ["in a range"] * ESTIMATED_TURNS:
                    turns_ms(connection, work, option)
            else:
                turns_ms(connection, work, *[0] * LEARNING_TURNS[work])
                share = SHARE_OF_SECONDS[work] / PART_PROCESSES
                take_rounds(connection, work, seconds * share, times_ms[work])
    (folder / "times.json").write_text(json.dumps(times_ms))
    recording = workers[0].folder / "recording"
    return {LABELS[work]: PartCosts(times_ms[work], estimate_ms(recording, work)) for work in works}
