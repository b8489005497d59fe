"""Runs the scripts in tests/fixtures/python, and finds their lines in reports."""

import harness

FOLDER = harness.SOURCE / "tests/fixtures/python"
PACKAGE = FOLDER / "site-packages" / "gpulib"
VARIABLES = {"PYTHONPATH": PACKAGE.parent, "PYTHONUTF8": 1, "PYTHONDONTWRITEBYTECODE": 1}


def line_of(script, marker):
    return harness.line_of(FOLDER / script, f"# {marker}")


def stall_at(run, script, marker):
    stalls = harness.stalls_at(run.json, script, line_of(script, marker))
    assert len(stalls) == 1, run.text
    return stalls[0]


def kernel_cause(run, stall, name):
    causes = [c for c in stall["causes"] if (c["kind"], c["name"]) == ("kernel", name)]
    assert causes, run.text
    return causes[0]
