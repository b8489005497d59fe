"""Runs the cmocka programs, and counts each of their cases as one test.

cmocka cannot list cases without running them, so the programs run while tests are collected.
"""

import os
import re
import subprocess

import harness
import pytest

TIMEOUT_S = 120


def run_program(program):
    """Its output, and what was wrong with its exit, if anything."""
    try:
        done = subprocess.run(
            [program],
            env=harness.environment(CMOCKA_MESSAGE_OUTPUT="STDOUT"),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired as timeout:
        return (timeout.stdout or b"").decode(errors="replace"), f"ran over {TIMEOUT_S} s"
    trouble = f"exited with {done.returncode}" if done.returncode else None
    return done.stdout.decode(errors="replace"), trouble


def cases_of(program):
    """(name, outcome, output) for each case. One that never ended has failed."""
    output, trouble = run_program(program)
    cases = []
    for text in output.split("[ RUN      ] ")[1:]:
        ending = re.search(r"\[ *(OK|SKIPPED|FAILED) *\] ", text)
        cases.append((text.split("\n")[0], ending[1] if ending else "FAILED", text))
    # A failed set-up, a leak at exit or an empty program belongs to no case.
    if not cases or (trouble and all(outcome != "FAILED" for _, outcome, _ in cases)):
        cases.append(("program", "FAILED", f"{output}\n{program} {trouble or 'ran no case'}"))
    return cases


def all_cases():
    for program in sorted((harness.BUILD / "tests" / "unit").rglob("test_*")):
        if program.is_file() and os.access(program, os.X_OK):
            for name, outcome, output in cases_of(program):
                yield pytest.param(outcome, output, id=f"{program.name}.{name}")


@pytest.mark.parametrize(("outcome", "output"), list(all_cases()))
def test_case(outcome, output):
    if outcome == "SKIPPED":
        pytest.skip("the case skipped itself")
    if outcome != "OK":
        pytest.fail(output, pytrace=False)
