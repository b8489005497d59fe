"""Looks things up in a run's JSON report, and fails with a summary of what is there instead."""

import re
from pathlib import Path

import harness

AWAITED_KINDS = ("kernel", "graph", "copy", "callback", "external")

# Every reproducer and variant, as a command relative to the build.
REPRODUCERS = [
    f"cuda_kernels/{program} {variant}"
    for program, variants in {
        "copy_after_atomics": "as-asked synchronized",
        "nbody": "as-asked full-blocks",
        "rows": "per-row per-row-pinned pitched pitched-pinned 2d 2d-pinned one-copy "
        "one-copy-pinned mapped mapped-reread device-reread",
        "matrix_product": "float double",
        "histogram": "write no-write one-thread atomic shared",
        "elementwise_fill": "element-wise host-vector",
    }.items()
    for variant in variants.split()
]


def place(site):
    if not site or not site["file"]:
        return "an unknown line"
    return f"{Path(site['file']).name}:{site['line']}"


def describe(stalls):
    lines = []
    for stall in stalls:
        lines.append(
            f"{stall['total_ns'] / 1e6:10.3f} ms  {stall['count']} x {stall['call']}"
            f" at {place(stall['site'])} via {stall['via']}"
        )
        lines += (
            f"{cause['ns'] / 1e6:14.3f} ms  {cause['kind']} {(cause['name'] or '')[:70]}"
            f" at {place(cause['site'])}"
            for cause in stall["causes"][:4]
        )
    return "\n" + "\n".join(lines)


def printed(run, label):
    """The number that the program printed after a label."""
    return float(re.search(rf"^{label}: ([\d.]+)", run.stdout, re.MULTILINE)[1])


def verdict(run):
    return run.text.strip().split("\n\n")[0]


def kind_ns(stalls, *kinds):
    return sum(harness.cause_ns(stalls, kind) for kind in kinds)


def after_startup_ns(stalls):
    return sum(stall["total_ns"] for stall in stalls) - kind_ns(stalls, "startup")


class Source:
    """A source file, whose lines are named by a piece of their text."""

    def __init__(self, path):
        self.path = path

    def holds(self, site, marker):
        return harness.is_at(site, self.path, harness.line_of(self.path, marker))

    def stalls(self, run, marker):
        return [stall for stall in run.json["stalls"] if self.holds(stall["site"], marker)]

    def stall(self, run, marker, call):
        found = [stall for stall in self.stalls(run, marker) if stall["call"] == call]
        line = harness.line_of(self.path, marker)
        assert len(found) == 1, f"{len(found)} x {call} at line {line}:" + describe(
            run.json["stalls"][:20]
        )
        return found[0]

    def culprit(self, stall, name, marker, at_least, kind="kernel"):
        """The cause launched at a line, which must fill `at_least` of the stall after start-up."""
        found = [
            cause
            for cause in stall["causes"]
            if cause["kind"] == kind and name in cause["name"] and self.holds(cause["site"], marker)
        ]
        line = harness.line_of(self.path, marker)
        assert len(found) == 1, f"no {kind} {name} from line {line}:{describe([stall])}"
        assert found[0]["ns"] >= at_least * after_startup_ns([stall]), describe([stall])
        return found[0]
