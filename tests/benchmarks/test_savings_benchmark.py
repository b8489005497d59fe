"""The savings benchmark's verdicts, on a kept folder that is made to order."""

import sys

import harness
import pytest
from harness import MS
from synthetic import QUICK_NS, Frame, Process

SOURCE = "tests/benchmarks/savings_work.cu"


def table(folder, *cases):
    script = harness.SOURCE / "tests/benchmarks/savings.py"
    done = harness.execute(sys.executable, script, "--from", folder, "--only", *cases)
    rows = [line.strip("| ").split(" | ") for line in done.stdout.splitlines()[2:]]
    return done.returncode, rows


def keep(folder, case, idle_ms, saved_ms):
    """Two 100 ms kernels, with a sync and then `idle_ms` between them."""
    site = Frame(SOURCE, harness.line_of(SOURCE, f"site: {case}"))
    process = Process()
    process.launch("first", 0, ends=100 * MS)
    process.sync_context(QUICK_NS, 100 * MS + QUICK_NS, site=site)
    process.launch("second", (100 + idle_ms) * MS + QUICK_NS, ends=(200 + idle_ms) * MS)
    process.write(folder / case)
    lines = f"timing {case} slow {250 * MS}\ntiming {case} fixed {(250 - saved_ms) * MS}\n"
    (folder / f"{case}.log").write_text(lines)


@pytest.mark.parametrize(
    ("case", "idle_ms", "saved_ms", "result"),
    [
        ("overlap", 50, 41, "pass"),
        ("overlap", 50, 39, "miss"),
        ("overlap", 50, 0, "miss"),
        ("innocent", 0, 4, "pass"),
        ("innocent", 0, 6, "miss"),
        ("innocent", 4, 4, "miss"),
    ],
)
def test_a_row_is_held_to_its_tolerance(tmp_path, case, idle_ms, saved_ms, result):
    keep(tmp_path, case, idle_ms, saved_ms)
    code, (row,) = table(tmp_path, case)
    assert (row[-1], code) == (result, int(result != "pass"))


def test_a_failed_row_spoils_no_other(tmp_path):
    keep(tmp_path, "overlap", 50, 50)
    code, rows = table(tmp_path, "upload", "overlap")
    assert (code, [row[-1] for row in rows]) == (1, ["failed", "pass"])
    assert rows[1][2:5] == ["250.0", "50.0", "50.0"]
