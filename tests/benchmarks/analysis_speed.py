#!/usr/bin/env python3
"""Times the analysis of every short pattern of calls, repeated, against that of an even mixture.

A walk back through the calls that only some other kind of call would stop is quick in a mixture,
and quadratic in a loop that lacks that kind. It needs no GPU.
"""

import argparse
import itertools
import resource
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

import harness

PROGRAMS = harness.BUILD / "tests/benchmarks"
LETTERS = "kKolnhdrwescqa"  # as in repeated_calls.c
MOST_RATIO = 5


def patterns(longest: int) -> list[str]:
    """Leaves out those that are only another one, begun elsewhere."""
    return [
        "".join((first, *rest))
        for length in range(longest)
        for index, first in enumerate(LETTERS)
        for rest in itertools.permutations(LETTERS[index + 1 :], length)
    ]


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(*command: object, **variables: object) -> None:
    done = harness.execute(*command, env=harness.environment(**variables), timeout=600)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")


def analysis_cpu_s(program: str, *arguments: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        run(
            PROGRAMS / program,
            *arguments,
            LD_PRELOAD=harness.SHIM,
            STALLBLAME_OUTPUT=folder,
            STALLBLAME_REPORT=0,
        )
        before_s = children_cpu_s()
        run(harness.STALLBLAME, "report", folder)
        return children_cpu_s() - before_s


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", help="only these, in the letters of repeated_calls.c")
    add("--calls", type=int, default=80_000, help="in each run (default: 80000)")
    add("--longest", type=int, default=2, help="calls in the longest pattern (default: 2)")
    options = parser.parse_args()

    mixture_s = analysis_cpu_s("irregular_calls", options.calls)
    print(f"mixture: {mixture_s / options.calls * 1e6:.1f} us for each call", flush=True)
    ratios = {}
    for pattern in options.patterns or patterns(options.longest):
        seconds = analysis_cpu_s("repeated_calls", options.calls, pattern)
        ratios[pattern] = seconds / mixture_s
        if ratios[pattern] > MOST_RATIO:
            print(f"FAILED: {pattern} takes {ratios[pattern]:.1f} x the mixture", flush=True)
    slowest = sorted(ratios, key=ratios.__getitem__, reverse=True)[:5]
    print(f"slowest of {len(ratios)}:", ", ".join(f"{p} {ratios[p]:.1f} x" for p in slowest))
    return int(max(ratios.values()) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
