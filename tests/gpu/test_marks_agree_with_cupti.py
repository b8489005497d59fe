"""Marks and CUPTI give the same blame.

A --cupti recording holds marks too, so both analyses see the same run, and noise cancels.
"""

import collections

import harness
import pytest
from blame import AWAITED_KINDS, REPRODUCERS, after_startup_ns, describe, kind_ns, place
from harness import MS

pytestmark = pytest.mark.gpu

WITH_LONG_WAITS = [
    "cuda_kernels/copy_after_atomics as-asked",
    "cuda_kernels/nbody full-blocks",
    "cuda_kernels/rows mapped-reread",
    "cuda_kernels/matrix_product double 2048",
    "cuda_kernels/histogram write",
    "cuda_kernels/histogram one-thread",
    "tests/gpu/uses_cublas",
    "tests/gpu/uses_cufft",
    "tests/gpu/uses_sort",
]
COMMANDS = WITH_LONG_WAITS + [
    pytest.param(command, marks=pytest.mark.slow)
    for command in REPRODUCERS
    if command not in WITH_LONG_WAITS
]


def awaited_causes(result):
    """The time of each cause under each stall, and which of those causes were contended."""
    times_ns, contended = collections.Counter(), set()
    for stall in result["stalls"]:
        for cause in stall["causes"]:
            if cause["kind"] in AWAITED_KINDS:
                key = (stall["call"], place(stall["site"]), cause["name"], place(cause["site"]))
                times_ns[key] += cause["ns"]
                if cause["contended_with"]:
                    contended.add(key)
    return times_ns, contended


def disagreements(marks, cupti):
    """(relative error, description) for each uncontended cause above 1 ms, worst first."""
    marks_ns, marks_contended = awaited_causes(marks)
    cupti_ns, cupti_contended = awaited_causes(cupti)
    found = []
    for key in (marks_ns.keys() | cupti_ns.keys()) - marks_contended - cupti_contended:
        if max(marks_ns[key], cupti_ns[key]) > 1 * MS:
            call, line, name, launch = key
            error = abs(marks_ns[key] - cupti_ns[key]) / max(cupti_ns[key], 1)
            text = (
                f"{error:.2%}: {marks_ns[key] / MS:.3f} ms by marks, {cupti_ns[key] / MS:.3f} ms"
                f" by CUPTI, {call} at {line} for {(name or '')[:50]} at {launch}"
            )
            found.append((error, text))
    return sorted(found, reverse=True)


@pytest.fixture(params=COMMANDS)
def command(request):
    return request.param


@pytest.fixture
def reports(recorded, command):
    run = recorded(command, flags=["--cupti"])
    by_source = {"marks": harness.report("--source", "marks", run.folder), "cupti": run.json}
    for source, result in by_source.items():
        assert [process["source"] for process in result["processes"]] == [source], result["notes"]
    return by_source


@pytest.mark.gpu_quick("*/histogram write", "*/uses_cublas")
def test_sources_agree_and_leave_little_unexplained(reports, command, figure):
    errors = disagreements(reports["marks"], reports["cupti"])
    if errors:
        figure(f"worst of {len(errors)} causes is {errors[0][1]}")
    unexplained = {}
    for source, result in reports.items():
        stalls = result["stalls"]
        unexplained_ns = kind_ns(stalls, "unexplained")
        unexplained[source] = unexplained_ns / sum(stall["total_ns"] for stall in stalls)
        figure(
            f"unexplained by {source}: {unexplained[source]:.2%} of stalled time,"
            f" {unexplained_ns / after_startup_ns(stalls):.2%} without start-up"
        )

    assert errors or command not in WITH_LONG_WAITS, describe(reports["cupti"]["stalls"][:10])
    too_large = [text for error, text in errors if error > 0.05]
    assert not too_large, "\n".join(too_large)
    for source, share in unexplained.items():
        assert share < 0.02, source + describe(reports[source]["stalls"][:10])
