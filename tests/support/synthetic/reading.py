"""Picks things out of the JSON report of a synthetic recording."""

from collections import Counter

import harness
import pytest

# An exact poll leaves each end uncertain by a nanosecond, and a share has two.
EXACT_NS = 4


def stall_at(result, line):
    (stall,) = (stall for stall in result["stalls"] if stall["site"]["line"] == line)
    return stall


def cause_of(stall, label):
    (cause,) = (cause for cause in stall["causes"] if label in (cause["name"], cause["kind"]))
    return cause


def shares(stall):
    """Nanoseconds by name for kernels, and by kind for the rest. Takes an instance too."""
    totals = Counter()
    for cause in stall["causes"]:
        totals[cause["name"] if cause["kind"] == "kernel" else cause["kind"]] += cause["ns"]
    return dict(totals)


def exactly(expected):
    return pytest.approx(expected, abs=EXACT_NS, rel=0)


def note_ids(result, level):
    return [note["id"] for note in result["notes"] if note["level"] == level]


def findings_of(process, folder, rule):
    found = harness.report(process.write(folder))["findings"]
    return [finding for finding in found if finding["rule"] == rule]


def only_finding(process, folder, rule):
    (finding,) = findings_of(process, folder, rule)
    return finding


def text_of(process, folder, *flags):
    """The text report, with each paragraph on one line."""
    done = harness.execute(harness.STALLBLAME, "report", *flags, process.write(folder))
    assert done.returncode == 0, done.stderr
    return "\n".join(" ".join(part.split()) for part in done.stdout.split("\n\n"))


def rules_of(process, folder):
    return {finding["rule"] for finding in harness.report(process.write(folder))["findings"]}
