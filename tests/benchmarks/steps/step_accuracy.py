#!/usr/bin/env python3
"""Holds the steps that stallblame finds against each program's own clock, on this GPU."""

import argparse
import re
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "support"))

import harness

MOST_STEPS_OFF = 2
MOST_MEDIAN_ERROR = 0.03

# Each is a program of this folder and its variation.
PROGRAMS = {
    "solver": "a C++ solver",
    "plain_loop": "a plain PyTorch loop",
    "lightning_loop": "Lightning",
    "trainer_loop": "the Hugging Face Trainer",
    "generate_loop": "`generate()`",
    "jax_loop": "JAX",
}
VARIATIONS = {
    "solver+converge": "the solver, iterating until it converges",
    "plain_loop+accumulate": "the plain loop, with 4 batches to a step",
    "plain_loop+graph": "the plain loop, as one graph",
    "plain_loop+ranges": "the plain loop, with NVTX ranges",
    "plain_loop+operators": "the plain loop, under `emit_nvtx`",
    "lightning_loop+accumulate": "Lightning, with 2 batches to a step",
    "trainer_loop+accumulate": "the Trainer, with 3 batches to a step",
    "generate_loop+replies": "`generate()`, with 12 short replies",
    "jax_loop+eager": "JAX, with the optimizer outside `jit`",
}


def record(name: str, folder: Path) -> None:
    program, *variation = name.split("+")
    command = [sys.executable, Path(__file__).with_name(f"{program}.py")]
    if program == "solver":
        command = [harness.BUILD / "tests/benchmarks/solver"]
    env = harness.environment(
        "gpu",
        TURN_FILE=folder / "turn",
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
        HF_HUB_OFFLINE=1,
        OMP_NUM_THREADS=1,
    )
    run = [harness.STALLBLAME, "run", "-o", folder / name, "--", *command, *variation]
    done = harness.execute(*run, env=env, timeout=600)
    (folder / f"{name}.log").write_text(done.stdout + done.stderr)


def record_all(names: list[str], folder: Path) -> None:
    """The Python programs import at the same time, and then take turns on the GPU."""
    for name in names:
        if name.startswith("solver"):
            record(name, folder)
    in_python = [name for name in names if not name.startswith("solver")]
    with ThreadPoolExecutor(len(in_python) + 1) as pool:
        list(pool.map(lambda name: record(name, folder), in_python))


def cells_of(name: str, folder: Path) -> list[str]:
    log = folder / f"{name}.log"
    found = re.search(r"(?m)^step_ns (\d.*)$", log.read_text() if log.exists() else "")
    if not found:
        return [""] * 5 + ["failed"]
    own_ns = [int(word) for word in found[1].split()]
    median_ns = statistics.median(own_ns)
    steps = harness.report(folder / name)["steps"]
    if not steps:
        return [str(len(own_ns)), "none", f"{median_ns / 1e6:.3f}", "", "", "miss"]
    error = steps["median_ns"] / median_ns - 1
    passes = abs(steps["count"] - len(own_ns)) <= MOST_STEPS_OFF and abs(error) <= MOST_MEDIAN_ERROR
    medians = f"{median_ns / 1e6:.3f}", f"{steps['median_ns'] / 1e6:.3f}", f"{error:+.1%}"
    return [str(len(own_ns)), str(steps["count"]), *medians, "pass" if passes else "miss"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=[*PROGRAMS, *VARIATIONS], help="just these")
    add("--variations", action="store_true", help="run the programs' variations too")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--keep", type=Path, metavar="DIR", help="keep the recordings and times in a new folder")
    add("--from", type=Path, metavar="DIR", dest="kept", help="report again from a kept folder")
    options = parser.parse_args()
    if options.keep and options.keep.exists() and any(options.keep.iterdir()):
        parser.error(f"{options.keep} is not empty")
    if not options.kept and not harness.has_gpu():
        parser.error("no GPU was found")
    return options


def main() -> int:
    options = parse_options()
    names = options.only or [*PROGRAMS, *(VARIATIONS if options.variations else ())]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.kept or options.keep or Path(scratch)
        if not options.kept:
            folder.mkdir(parents=True, exist_ok=True)
            record_all(names, folder)
        rows = [[(PROGRAMS | VARIATIONS)[name], *cells_of(name, folder)] for name in names]
    print("| program | its steps | found | its median, ms | found, ms | error | result |")
    print("|---" * 7 + "|")
    for row in rows:
        print("|", " | ".join(row), "|")
    return int(any(row[-1] != "pass" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
