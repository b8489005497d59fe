#!/usr/bin/env python3
"""Times the analysis of a loop, and of one with ten times the steps. It needs no GPU."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "support"))

import harness

PROGRAM = harness.BUILD / "tests/fixtures/programs/step_loop"
GROWTH = 10
# Of the time for each call, and of the peak memory.
MOST_RATIO = 1.3


def measure(steps: int, layers: int) -> tuple[float, float]:
    """The report's CPU time for each call in microseconds, and its peak memory in megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        env = harness.environment(
            LD_PRELOAD=harness.SHIM,
            STALLBLAME_OUTPUT=folder,
            STALLBLAME_REPORT=0,
            STALLBLAME_RETENTION=0,
        )
        subprocess.run(
            [str(word) for word in (PROGRAM, steps, layers, 10_000 // layers)],
            env=env,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        command = [str(harness.STALLBLAME), "report", "--format", "json", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as report:
            assert report.stdout
            result = json.load(report.stdout)
            usage = os.wait4(report.pid, 0)[2]
    if not result["steps"] or result["steps"]["count"] != steps:
        sys.exit(f"{steps} steps of {layers} layers were not found")
    calls = sum(stall["count"] for stall in result["stalls"])
    return (usage.ru_utime + usage.ru_stime) / calls * 1e6, usage.ru_maxrss / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--calls", type=int, default=400_000, help="in the smaller run (default: 400000)")
    options = parser.parse_args()
    print("| calls in a step | steps | time for each call, us | peak memory, MB |")
    print("|---" * 4 + "|")
    grows = False
    for layers in 4, 500:
        steps = options.calls // (layers + 2)
        small, large = measure(steps, layers), measure(steps * GROWTH, layers)
        for count, (us, megabytes) in (steps, small), (steps * GROWTH, large):
            print(f"| {layers + 2} | {count:,} | {us:.2f} | {megabytes:.0f} |", flush=True)
        grows |= any(more > less * MOST_RATIO for less, more in zip(small, large, strict=True))
    return int(grows)


if __name__ == "__main__":
    sys.exit(main())
