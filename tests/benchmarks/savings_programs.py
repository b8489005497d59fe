"""The programs that savings.py runs, and how each gives up its timings."""

import re
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass

import harness
from profilers import Native, RunError, execute

FORMS = ("slow", "fixed")


def run(*command: object) -> str:
    return execute([str(word) for word in command], Native.library_path)[0]


@dataclass(frozen=True)
class Program(ABC):
    name: str
    source: str

    @abstractmethod
    def slow_command(self, cases: list[str]) -> list[object]:
        """Runs the slow form of each case once."""

    @abstractmethod
    def time(self, cases: list[str], rounds: int) -> str:
        """Runs both forms natively by turns. Returns lines of `timing CASE FORM NS`."""


class Suite(Program):
    """Has several cases, and times them itself."""

    def start(self) -> list[object]:
        if self.source.endswith(".py"):
            return [sys.executable, harness.SOURCE / self.source]
        return [harness.BUILD / self.source.removesuffix(".cu")]

    def slow_command(self, cases: list[str]) -> list[object]:
        return [*self.start(), "record", *cases]

    def time(self, cases: list[str], rounds: int) -> str:
        return run(*self.start(), rounds, *cases)


@dataclass(frozen=True)
class Reproducer(Program):
    """One case. It prints `LABEL: MS ms` for each of its parts, the median of its own rounds."""

    variants: tuple[str, str]  # slow, fixed
    size: int
    labels: tuple[str, ...]

    def command(self, variant: str) -> list[object]:
        return [harness.BUILD / self.source.removesuffix(".cu"), variant, self.size]

    def slow_command(self, cases: list[str]) -> list[object]:
        return self.command(self.variants[0])

    def own_rounds(self) -> int:
        text = (harness.SOURCE / self.source).read_text()
        found = re.search(r"constexpr int rounds = (\d+);", text)
        return int(found[1]) if found else 1

    def time_ns(self, variant: str) -> int:
        output = run(*self.command(variant))
        parts_ms = dict(re.findall(r"^(.+): ([\d.]+) ms$", output, re.MULTILINE))
        if not parts_ms.keys() >= set(self.labels):
            raise RunError(f"{self.name} did not print all of {self.labels}:\n{output}")
        return round(sum(float(parts_ms[label]) for label in self.labels) * self.own_rounds() * 1e6)

    def time(self, cases: list[str], rounds: int) -> str:
        return "".join(
            f"timing {cases[0]} {form} {self.time_ns(variant)}\n"
            for _ in range(rounds)
            for form, variant in zip(FORMS, self.variants, strict=True)
        )
