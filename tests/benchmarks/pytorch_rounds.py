"""Times a PyTorch step under each tool. Processes differ from each other by more than the tools
do, so each tool gets several, which all stay alive and take turns."""

import collections
import contextlib
import os
import random
import socket
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import harness
from profilers import Native, Profiler, Stallblame
from stopped_thread import stopped, thread_named

SCRIPT = Path(__file__).with_name("pytorch_step.py")
TURNS = 40
PROCESSES = {"native": 12, "stallblame": 12, "nsys": 2}
TIMEOUT_S = 120
SAMPLER_PROCESSES = 4
SAMPLER_SECONDS = {"step": 5.0, "products": 0.5}  # in each process
SAMPLER_THREAD = "stallblame-host"
LABELS = {"step": "launch-bound PyTorch training step", "products": "GPU-bound PyTorch loop"}

Figures = dict[tuple[str, str], dict[str, list[float]]]


@dataclass
class Worker:
    name: str
    profiler: Profiler
    folder: Path
    listener: socket.socket
    process: subprocess.Popen[bytes]
    times_ms: list[float] = field(default_factory=list)


def start(name: str, profiler: Profiler, folder: Path) -> Worker:
    folder.mkdir(parents=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.settimeout(TIMEOUT_S)
    listener.bind(str(folder / "turns"))
    listener.listen()
    command = [*profiler.prefix(folder), sys.executable, str(SCRIPT), str(folder / "turns"), name]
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


def turn_ms(connection: socket.socket, work: str) -> float:
    connection.sendall(f"{work}\n".encode())
    return float(connection.recv(100))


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
    with connected(workers) as turns:
        for _ in range(TURNS):
            random.shuffle(turns)
            for worker, connection in turns:
                worker.times_ms.append(turn_ms(connection, "step"))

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


def peer_pid(connection: socket.socket) -> int:
    credentials = struct.Struct("3i")
    answer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    return int(credentials.unpack(answer)[0])


def sampler_turn_ms(connection: socket.socket, work: str, sampler: int, side: str) -> float:
    """Stopping the thread takes a moment, which slows the next turn. So both begin with it."""
    with stopped(sampler):
        if side == "off":
            return turn_ms(connection, work)
    return turn_ms(connection, work)


def measure_sampler(folder: Path) -> dict[str, dict[str, list[float]]]:
    """For each kind of work, the milliseconds of pairs of turns, with sampling "off" and "on".
    Processes differ by more than sampling costs, so both turns of a pair are one process's."""
    profiler = Stallblame(cupti=False)
    workers = [start("on", profiler, folder / f"sampling-{n}") for n in range(SAMPLER_PROCESSES)]
    times_ms: dict[str, dict[str, list[float]]] = {}
    with connected(workers) as turns:
        for work, seconds in SAMPLER_SECONDS.items():
            sides = times_ms[LABELS[work]] = {"off": [], "on": []}
            for _, connection in turns:
                sampler = thread_named(peer_pid(connection), SAMPLER_THREAD)
                turn_ms(connection, work)
                deadline = time.monotonic() + seconds
                while time.monotonic() < deadline:
                    for side in random.sample(list(sides), 2):
                        sides[side].append(sampler_turn_ms(connection, work, sampler, side))
    return times_ms
