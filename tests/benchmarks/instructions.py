#!/usr/bin/env python3
"""Counts the instructions that the shim adds to a call, on the simulated driver. It needs valgrind
and no GPU, and gives the same answer on a busy machine, so it suits tuning."""

import argparse
import collections
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

import harness

PROGRAM = harness.BUILD / "tests/benchmarks/irregular_calls"


def main_thread_counts(calls: int) -> collections.Counter[str]:
    """Instructions by function. The watcher's depend on timing, and are left out."""
    with tempfile.TemporaryDirectory() as folder:
        env = harness.environment(
            LD_PRELOAD=harness.SHIM, STALLBLAME_OUTPUT=folder, STALLBLAME_REPORT=0, SIMCUDA_COSTS=0
        )
        options = ["--separate-threads=yes", "--compress-strings=no", "--compress-pos=no"]
        # Unless the watcher gets its turns, the marks run out and calls take another path.
        options += ["--fair-sched=yes", f"--callgrind-out-file={folder}/counts"]
        done = harness.execute("valgrind", "--tool=callgrind", *options, PROGRAM, calls, env=env)
        if done.returncode:
            sys.exit(done.stderr)
        lines = Path(folder, "counts-01").read_text().splitlines()
    counts: collections.Counter[str] = collections.Counter()
    library = function = previous = ""
    for line in lines:
        if line.startswith("ob="):
            library = line
        elif line.startswith("fn="):
            function = line.removeprefix("fn=")
        # The line after a call's holds the callee's cost, which is counted there.
        elif line[:1].isdigit() and not previous.startswith("calls="):
            is_counted = "libstallblame" in library
            counts[function] += int(line.split()[1]) if is_counted else 0
        previous = line
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=50_000)
    calls = parser.parse_args().calls
    if not shutil.which("valgrind"):
        sys.exit("instructions.py: valgrind was not found")
    # The difference of two runs leaves out what is done once.
    added = main_thread_counts(2 * calls) - main_thread_counts(calls)
    print(f"{added.total() / calls:7.1f}  instructions for each call")
    for function, count in added.most_common(12):
        print(f"{count / calls:7.1f}  {function}")


if __name__ == "__main__":
    main()
