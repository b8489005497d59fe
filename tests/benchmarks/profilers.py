"""The ways to run a program that overhead.py compares."""

import json
import shutil
import subprocess
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import harness
import toolkit


class RunError(Exception):
    pass


@dataclass
class Outcome:
    stdout: str
    seconds: float  # until the program had ended, and an answer was printed if one was asked for
    recording_bytes: int


def execute(command: list[str], library_path: str) -> tuple[str, float]:
    env = harness.environment("gpu", LD_LIBRARY_PATH=library_path)
    start = time.perf_counter()
    try:
        done = harness.execute(*command, env=env, timeout=300)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(str(error)) from error
    if done.returncode != 0:
        output = (done.stdout + done.stderr)[-1000:]
        raise RunError(f"{' '.join(command)} exited with {done.returncode}:\n{output}")
    return done.stdout, time.perf_counter() - start


class Profiler(ABC):
    name: str
    library_path = toolkit.library_path()

    @abstractmethod
    def prefix(self, folder: Path) -> list[str]:
        """The words before a command that record it into an empty folder."""

    @abstractmethod
    def recording_bytes(self, folder: Path) -> int: ...

    @abstractmethod
    def run(self, command: list[str], folder: Path, answer: bool) -> Outcome:
        """Records into an empty folder; with `answer`, also prints where the time went."""


class Native(Profiler):
    name = "native"

    def prefix(self, folder: Path) -> list[str]:
        return []

    def recording_bytes(self, folder: Path) -> int:
        return 0

    def run(self, command: list[str], folder: Path, answer: bool) -> Outcome:
        return Outcome(*execute(command, toolkit.library_path()), recording_bytes=0)


class Stallblame(Profiler):
    def __init__(self, cupti: bool) -> None:
        self.name = "cupti" if cupti else "stallblame"
        self.flags = ["--cupti"] if cupti else []
        self.source = "cupti" if cupti else "marks"
        self.source_checked = False

    def prefix(self, folder: Path) -> list[str]:
        return [str(harness.STALLBLAME), "run", "-o", str(folder / "recording"), *self.flags, "--"]

    def recording_bytes(self, folder: Path) -> int:
        return sum(file.stat().st_size for file in (folder / "recording").iterdir())

    def run(self, command: list[str], folder: Path, answer: bool) -> Outcome:
        stdout, seconds = execute(self.prefix(folder) + command, self.library_path)
        if not self.source_checked:
            self.check_source(folder / "recording")
        return Outcome(stdout, seconds, self.recording_bytes(folder))

    def check_source(self, recording: Path) -> None:
        """A run that recorded nothing, or fell back to marks, would look cheap."""
        words = [str(harness.STALLBLAME), "report", "--format", "json", str(recording)]
        report = json.loads(execute(words, "")[0])
        if [process["source"] for process in report["processes"]] != [self.source]:
            raise RunError(f"the run was not recorded with {self.source}: {report['notes']}")
        self.source_checked = True


class SwitchableShim(Stallblame):
    """The shim, built so that its parts can be switched off."""

    def prefix(self, folder: Path) -> list[str]:
        shim = harness.BUILD / "tests/benchmarks/libswitchable_shim.so"
        preload = [f"{name}={shim}" for name in ("LD_PRELOAD", "NVTX_INJECTION64_PATH")]
        return [*super().prefix(folder), "env", *preload]


class NsightSystems(Profiler):
    """At its cheapest: CUDA calls only, with no sampling and no stacks."""

    name = "nsys"

    def __init__(self, program: Path) -> None:
        self.program = str(program)
        # It finishes a report only if it finds libdw, which a relocatable folder has in lib/.
        self.library_path = f"{toolkit.library_path()}:{harness.SHIM.parent}".lstrip(":")

    @staticmethod
    def find() -> Path | None:
        if on_path := shutil.which("nsys"):
            return Path(on_path)
        inside = "host/target-linux-x64/nsys"
        found = [
            *Path("/opt/nvidia").glob(f"nsight-compute/*/{inside}"),
            *Path("/usr/local/cuda").glob(f"nsight-compute*/{inside}"),
        ]
        return max(found, default=None)

    def prefix(self, folder: Path) -> list[str]:
        options = ["-t", "cuda", "-s", "none", "--cpuctxsw=none", "-o", str(folder / "report")]
        return [self.program, "profile", *options]

    def recording_bytes(self, folder: Path) -> int:
        return (folder / "report.nsys-rep").stat().st_size

    def run(self, command: list[str], folder: Path, answer: bool) -> Outcome:
        report = folder / "report.nsys-rep"
        stdout, seconds = execute(self.prefix(folder) + command, self.library_path)
        if not answer:
            return Outcome(stdout, seconds, 0)
        if not report.exists():
            raise RunError(f"nsys made no report:\n{stdout[-1000:]}")
        summary = [self.program, "stats", "--report", "cuda_api_sum", str(report)]
        seconds += execute(summary, self.library_path)[1]
        return Outcome(stdout, seconds, self.recording_bytes(folder))
