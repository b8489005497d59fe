#!/usr/bin/env python3
"""Prints each finding's predicted saving beside the one that its fix gives on this GPU."""

import argparse
import functools
import json
import re
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

import harness
from profilers import RunError
from savings_programs import FORMS, Program, Reproducer, Suite, run

SYNC = "avoidable-sync"
# Pageable memory and allocation can be half again as fast in one process as in the next.
PACED_BY_THE_PROCESS = ("pageable-copy", "round-trip", "alloc-in-loop")
COPY_TOLERANCE = 0.15
SYNC_TOLERANCE = 0.25
INNOCENT_TOLERANCE = 0.02  # of the slow form's time

Finding = dict[str, Any]


@dataclass(frozen=True)
class Row:
    case: str
    label: str
    rule: str
    program: Program
    marker: str | None = None  # text on the finding's line; a suite's is `site: CASE`
    innocent: bool = False

    def line(self) -> int | None:
        marker = f"site: {self.case}" if isinstance(self.program, Suite) else self.marker
        return harness.line_of(self.program.source, marker) if marker else None


def reproducer(name: str, slow: str, fixed: str, size: int, *labels: str) -> Reproducer:
    return Reproducer(f"{name}-{slow}", f"cuda_kernels/{name}.cu", (slow, fixed), size, labels)


def cuda(case: str) -> Suite:
    """A process for each, so that no recording holds another case's measured costs."""
    return Suite(case, "tests/benchmarks/savings_work.cu")


FILL = reproducer("elementwise_fill", "element-wise", "host-vector", 20_000, "fill")
PACKED = reproducer("rows", "per-row", "one-copy", 512, "kernel", "bring back")
PITCHED = reproducer("rows", "pitched", "2d", 512, "kernel", "bring back")
ATOMICS = reproducer(
    "copy_after_atomics", "synchronized", "as-asked", 500_000, "copy before", "kernel", "copy after"
)
TORCH = Suite("pytorch", "tests/benchmarks/savings_pytorch.py")

ROWS = (
    Row("fill", "`device_vector` filled by element", "element-copies", FILL),
    Row("packed-rows", "packed rows, one copy each", "row-copies", PACKED),
    Row("pitched-rows", "padded rows, one copy each", "row-copies", PITCHED),
    Row("upload", "64 MiB from pageable memory", "pageable-copy", cuda("upload")),
    Row("download", "64 MiB to pageable memory", "pageable-copy", cuda("download")),
    Row("trip", "64 MiB down and straight back up", "round-trip", cuda("trip")),
    Row("overlap", "a synchronize before host work", SYNC, cuda("overlap")),
    Row("fetch", "a result copied back each step", SYNC, cuda("fetch")),
    Row("innocent", "a synchronize before a copy", SYNC, cuda("innocent"), innocent=True),
    Row("atomics", "a synchronize before `thrust::copy`", SYNC, ATOMICS, "DeviceSync", True),
    Row("loss-item", "PyTorch: `loss.item()` each step", SYNC, TORCH),
    Row("gradient-norms", "PyTorch: `.item()` of each gradient's norm", SYNC, TORCH),
    Row("to-device", "PyTorch: pageable `.to(device)`", "pageable-copy", TORCH),
    Row("to-host", "PyTorch: `.cpu()`", "pageable-copy", TORCH),
    Row("emptied-cache", "PyTorch: `empty_cache()` each step", "alloc-in-loop", TORCH),
    Row("retuned", "PyTorch: cuDNN tunes for each shape", "autotune-in-loop", TORCH),
)


def measure(program: Program, cases: list[str], folder: Path, options: argparse.Namespace) -> None:
    """Leaves the recording, and a log that holds the timings or what went wrong."""
    flags = ["--cupti"] if options.cupti else []
    record = [harness.STALLBLAME, "run", "-o", folder / program.name, *flags, "--"]
    started = time.perf_counter()
    log = ""
    for stage in (
        lambda: run(*record, *program.slow_command(cases)),
        lambda: program.time(cases, options.rounds),
    ):
        try:
            log += stage()
        except RunError as error:
            log += f"{error}\n"
    (folder / f"{program.name}.log").write_text(log)
    print(f"{program.name}: {time.perf_counter() - started:.1f} s", file=sys.stderr)
    print(re.sub(r"(?m)^timing .*\n", "", log), end="", file=sys.stderr)


def timings_ns(row: Row, folder: Path) -> list[list[int]]:
    """The slow form's and the fixed form's, in order of round."""
    log = (folder / f"{row.program.name}.log").read_text()
    times = [re.findall(rf"(?m)^timing {row.case} {form} (\d+)$", log) for form in FORMS]
    if row.rule in PACED_BY_THE_PROCESS:
        times[0] = re.findall(rf"(?m)^timing {row.case} recorded (\d+)$", log) * len(times[1])
    if not all(times):
        raise RunError(f"{row.program.name}.log holds no timings of it")
    return [[int(ns) for ns in form] for form in times]


@functools.cache
def findings_in(recording: Path) -> list[Finding]:
    return json.loads(run(harness.STALLBLAME, "report", "--format", "json", recording))["findings"]


def predictions(row: Row, folder: Path) -> list[Finding]:
    line = row.line()
    return [
        finding
        for finding in findings_in(folder / row.program.name)
        if finding["rule"] == row.rule
        and finding["saving_ns"] is not None
        and (line is None or harness.is_at(finding["site"], row.program.source, line))
    ]


def milliseconds(ns: float, low_ns: float, high_ns: float) -> str:
    value, low, high = (f"{each / 1e6:.1f}" for each in (ns, low_ns, high_ns))
    return value if low == high else f"{value} ({low} to {high})"


def judge(row: Row, predicted_ns: int, measured_ns: float, slow_ns: float) -> tuple[str, bool]:
    """The error in words, and whether it is small enough."""
    if row.innocent:
        worst = max(predicted_ns, abs(measured_ns)) / slow_ns
        return f"{worst:.1%} of the run", worst < INNOCENT_TOLERANCE
    if measured_ns <= 0:
        return "nothing was saved", False
    error = predicted_ns / measured_ns - 1
    return f"{error:+.1%}", abs(error) <= (SYNC_TOLERANCE if row.rule == SYNC else COPY_TOLERANCE)


def cells_of(row: Row, folder: Path) -> list[str]:
    slow, fixed = timings_ns(row, folder)
    saved = [before - after for before, after in zip(slow, fixed, strict=False)]
    slow_ns, measured_ns = statistics.median(slow), statistics.median(saved)
    run_ms, measured = f"{slow_ns / 1e6:.1f}", milliseconds(measured_ns, min(saved), max(saved))
    found = predictions(row, folder)
    if not found:
        return [run_ms, "no finding", measured, "", "miss"]
    keys = ("saving_ns", "saving_low_ns", "saving_high_ns")
    predicted = [sum(finding[key] for finding in found) for key in keys]
    error, is_close = judge(row, predicted[0], measured_ns, slow_ns)
    innocent = all(finding["innocent"] for finding in found)
    prediction = ("innocent: " if innocent else "") + milliseconds(*predicted)
    passes = is_close and innocent == row.innocent
    return [run_ms, prediction, measured, error, "pass" if passes else "miss"]


def print_table(rows: list[Row], folder: Path) -> bool:
    """Returns whether every row passed."""
    table = []
    for row in rows:
        try:
            cells = cells_of(row, folder)
        except (OSError, RunError) as error:
            print(f"savings.py: {row.case}: {error}", file=sys.stderr)
            cells = ["", "", "", "", "failed"]
        table.append([row.label, f"`{row.rule}`", *cells])
    print("| case | rule | slow form, ms | predicted, ms | measured, ms | error | result |")
    print("|---|---|---|---|---|---|---|")
    for cells in table:
        print("|", " | ".join(cells), "|")
    return all(cells[-1] == "pass" for cells in table)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rounds", type=int, default=3, help="native runs of each form (default: 3)")
    add("--only", nargs="+", choices=[row.case for row in ROWS], help="just these cases")
    add("--cupti", action="store_true", help="record with --cupti")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--keep", type=Path, metavar="DIR", help="keep the recordings and timings in a new folder")
    add("--from", type=Path, metavar="DIR", dest="kept", help="predict again from a kept folder")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.kept and not options.kept.is_dir():
        parser.error(f"{options.kept} is not a folder")
    if options.keep and options.keep.exists() and any(options.keep.iterdir()):
        parser.error(f"{options.keep} is not empty")
    if not options.kept and not harness.has_gpu():
        parser.error("no GPU was found")
    return options


def main() -> int:
    options = parse_options()
    rows = [row for row in ROWS if not options.only or row.case in options.only]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.kept or options.keep or Path(scratch)
        if not options.kept:
            folder.mkdir(parents=True, exist_ok=True)
            for program in dict.fromkeys(row.program for row in rows):
                cases = [row.case for row in rows if row.program == program]
                measure(program, cases, folder, options)
        return 0 if print_table(rows, folder) else 1


if __name__ == "__main__":
    sys.exit(main())
