#!/usr/bin/env python3
"""Shows on the simulated driver that an NVTX range named after each step takes no more memory as
the steps go on, and that the last step can still be selected."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

import harness
from long_job import MB, environment, peak_bytes_of

PROGRAM = harness.BUILD / "tests/fixtures/programs/nvtx_script"
MOST_BYTES = 150 * MB
# The words of nvtx_script that begin and end a step.
FORMS = {
    "pushed": ("'push=step {}'", "pop"),
    "registered": ("as=registered 'push=step {}'", "pop"),
    "never popped": ("'push=step {}'", ""),
    "never ended": ("'start=step {}'", ""),
}


def peak_bytes(*arguments: object) -> int:
    words = [str(word) for word in (harness.STALLBLAME, *arguments)]
    with subprocess.Popen(words, env=environment(), stderr=subprocess.DEVNULL, text=True) as child:
        return peak_bytes_of(child)


def report(folder: Path, *flags: str) -> tuple[int, dict[str, Any]]:
    path = folder.with_name("report.json")
    peak = peak_bytes("report", "--format", "json", "-o", path, *flags, folder)
    return peak, json.loads(path.read_text())


def waits_in(result: dict[str, Any], name: str) -> int:
    waits = (stall for stall in result["stalls"] if stall["call"] == "cuCtxSynchronize")
    ranges = (each for stall in waits for each in stall["ranges"])
    return sum(each["count"] for each in ranges if each["name"].endswith(name))


def measure(folder: Path, form: str, steps: int, kernels: int) -> bool:
    begin, end = FORMS[form]
    launches = " ".join(f"launch=k{number}" for number in range(kernels))
    script = f"init repeat={steps} {begin} push=forward {launches} pop sync {end} done"
    run_bytes = peak_bytes("run", "-o", folder, "--", PROGRAM, *shlex.split(script))
    report_bytes, whole = report(folder)
    last = f"step {steps - 1}"
    range_bytes, one = report(folder, "--range", last)
    is_exact = (waits_in(whole, "step *"), waits_in(one, last)) == (steps, 1)
    print(
        f"{form:13} {steps:7,} {run_bytes / MB:7.1f} {report_bytes / MB:10.1f}"
        f" {range_bytes / MB:11.1f}  {'exact' if is_exact else 'WRONG'}",
        flush=True,
    )
    return is_exact and max(run_bytes, report_bytes, range_bytes) < MOST_BYTES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("--kernels", type=int, default=50, help="in each step; at most 64")
    options = parser.parse_args()

    print("ranges          steps  run MB  report MB  --range MB  counts")
    holds = True
    for form in FORMS:
        for steps in options.steps:
            with tempfile.TemporaryDirectory() as temporary:
                holds &= measure(Path(temporary, "rec"), form, steps, options.kernels)
    if not holds:
        print(f"FAILED: counts are exact, and memory stays under {MOST_BYTES // MB} MB")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
