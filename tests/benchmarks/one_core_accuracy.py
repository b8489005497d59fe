#!/usr/bin/env python3
"""Measures how far the totals of short kernels are off in a process that is pinned to one core.

One run says little, since the error depends on where the watcher's few polls happen to fall.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

import harness
import scenario_truth as truth

MOST_ERROR = 0.05


def errors_of_one_run(driver: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        # The simulated driver's waits then keep the core busy, as the real driver's do.
        outcome = truth.play(Path(folder), "microsecond_kernels", driver, "marks", SIMCUDA_SPIN=1)
    true_ns, found_ns = truth.kernel_totals_ns(outcome)
    return {name: found_ns[name] / ns - 1 for name, ns in true_ns.most_common()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40, help="(default: 40)")
    runs = parser.parse_args().runs
    if runs < 1:
        parser.error("--runs must be at least 1")
    driver = "gpu" if harness.has_gpu() else "simulator"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    worst = []
    for _ in range(runs):
        errors = errors_of_one_run(driver)
        print(", ".join(f"{name} {error:+.1%}" for name, error in errors.items()), flush=True)
        worst.append(max(map(abs, errors.values())))
    missed = sum(error > MOST_ERROR for error in worst)
    print(
        f"{driver}, each run's worst total: median {statistics.median(worst):.1%},"
        f" most {max(worst):.1%}, over {MOST_ERROR:.0%} in {missed} of {runs} runs"
    )
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
