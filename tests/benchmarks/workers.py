"""Processes that stay alive and time their work on request, so that they can take turns.

A request is a line on a socket: the work's name, `range` or `plain`, and for each turn the parts of
the shim to switch off. `range` puts each turn that has all parts on in an NVTX range with the
work's name. The answer has each turn's milliseconds.
"""

import contextlib
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
from profilers import Profiler

PYTORCH_PROGRAM = [sys.executable, str(Path(__file__).parent / "overhead_programs/pytorch_step.py")]
CALLS_PROGRAM = [str(harness.BUILD / "tests/benchmarks/call_turns")]
TIMEOUT_S = 120


@dataclass(frozen=True)
class Work:
    label: str
    learning_turns: int  # in which the shim learns which launches are short, and times them
    share_of_seconds: float = 1
    calls_in_turn: int = 0  # for the work of call_turns.cu

    @property
    def unit(self) -> str:
        return "us" if self.calls_in_turn else "ms"

    @property
    def scale(self) -> float:
        """From a turn's milliseconds to that unit."""
        return 1e3 / self.calls_in_turn if self.calls_in_turn else 1


WORKS = {
    "launch": Work("empty launch", 120, 0.25, 800),
    "launch_and_copy": Work("launch and a 4-byte copy back", 2, 0.25, 800),
    "step": Work("launch-bound PyTorch training step", 50),
    "generate": Work("eager generate(), two tokens", 40),
    "trainer": Work("Hugging Face Trainer's step", 60),
    "products": Work("GPU-bound PyTorch loop", 1, 0.1),
}


@dataclass
class Worker:
    name: str
    profiler: Profiler
    folder: Path
    listener: socket.socket
    process: subprocess.Popen[bytes]


def start(name: str, profiler: Profiler, folder: Path, program: list[str]) -> Worker:
    folder.mkdir(parents=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.settimeout(TIMEOUT_S)
    listener.bind(str(folder / "turns"))
    listener.listen()
    command = [*profiler.prefix(folder), *program]
    env = harness.environment(
        "gpu", LD_LIBRARY_PATH=profiler.library_path, OMP_NUM_THREADS=1, TURNS=folder / "turns"
    )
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


def turns_ms(
    connection: socket.socket, work: str, parts_off: Sequence[int], in_range: bool = False
) -> list[float]:
    words = [work, "range" if in_range else "plain", *map(str, parts_off)]
    connection.sendall(f"{' '.join(words)}\n".encode())
    return [float(word) for word in connection.makefile().readline().split()]
