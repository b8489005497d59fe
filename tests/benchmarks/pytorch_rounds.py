"""Times a PyTorch step under each tool. Processes differ from each other by more than the tools
do, so each tool gets several, which all stay alive and take turns."""

import collections
import os
import random
import socket
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import harness
from profilers import Native, Profiler, Stallblame

SCRIPT = Path(__file__).with_name("pytorch_step.py")
TURNS = 40
PROCESSES = {"native": 12, "stallblame": 12, "nsys": 2}
TIMEOUT_S = 120
SAMPLER_PROCESSES = 8
SAMPLER_TURNS = {"step": 20, "products": 6}
LABELS = {"step": "launch-bound PyTorch training step", "products": "GPU-bound PyTorch loop"}

Figures = dict[tuple[str, str], dict[str, list[float]]]


@dataclass
class Worker:
    name: str
    profiler: Profiler
    folder: Path
    listener: socket.socket
    process: subprocess.Popen[bytes]
    times_ms: dict[str, list[float]] = field(default_factory=dict)


def start(name: str, profiler: Profiler, folder: Path, **variables: str) -> Worker:
    folder.mkdir(parents=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.settimeout(TIMEOUT_S)
    listener.bind(str(folder / "turns"))
    listener.listen()
    command = [*profiler.prefix(folder), sys.executable, str(SCRIPT), str(folder / "turns"), name]
    env = harness.environment("gpu", LD_LIBRARY_PATH=profiler.library_path, OMP_NUM_THREADS=1)
    env |= variables
    with (folder / "output.txt").open("wb") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    return Worker(name, profiler, folder, listener, process)


def take_turns(workers: list[Worker], counts: dict[str, int]) -> None:
    turns = [(worker, worker.listener.accept()[0]) for worker in workers]
    for work in [work for work, count in counts.items() for _ in range(count)]:
        random.shuffle(turns)
        for worker, connection in turns:
            connection.sendall(f"{work}\n".encode())
            worker.times_ms.setdefault(work, []).append(float(connection.recv(100)))
    for worker, connection in turns:
        connection.close()
        (worker.folder / "turns").unlink()
    for worker in workers:
        worker.process.wait(TIMEOUT_S)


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
        start(name, profiler, folder / f"{name}-{copy}")
        for name, profiler in tools
        for copy in range(PROCESSES.get(name, 1))
    ]
    try:
        take_turns(workers, {"step": TURNS})
    finally:
        for worker in workers:
            worker.process.terminate()

    figures: Figures = collections.defaultdict(lambda: collections.defaultdict(list))
    for worker in workers:
        step = figures[LABELS["step"], "ms"]
        step[worker.name].append(statistics.median(worker.times_ms["step"]))
        if size := worker.profiler.recording_bytes(worker.folder):
            figures["recording size, PyTorch steps", "kB"][worker.name].append(size / 1e3)
        if worker.name == "stallblame":
            seconds, megabytes = report_cost(worker.folder / "recording")
            figures["report on the PyTorch recording", "s"][worker.name].append(seconds)
            figures["report on the PyTorch recording", "MB"][worker.name].append(megabytes)
    return figures


def measure_sampler(folder: Path) -> dict[str, dict[str, list[float]]]:
    """For each kind of work, each process's median milliseconds, with sampling "off" and "on"."""
    profiler = Stallblame(cupti=False)
    workers = [
        start(name, profiler, folder / f"sampling-{name}-{copy}", **variables)
        for copy in range(SAMPLER_PROCESSES)
        for name, variables in (("off", {"STALLBLAME_SAMPLE": "0"}), ("on", {}))
    ]
    try:
        take_turns(workers, SAMPLER_TURNS)
    finally:
        for worker in workers:
            worker.process.terminate()
    return {
        LABELS[work]: {
            name: [statistics.median(each.times_ms[work]) for each in workers if each.name == name]
            for name in ("off", "on")
        }
        for work in SAMPLER_TURNS
    }
