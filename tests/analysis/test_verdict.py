"""The verdict is decided once, and every format gives that one."""

import json

import harness
import pytest
from harness import MS, STALLBLAME, US
from synthetic import Process, ReturnFlag


def waiting_for_a_kernel(process):
    process.launch("k", MS, ends=50 * MS, site=10)
    process.copy(2 * MS, 50 * MS + 6 * US, site=11)


def copying(process):
    process.copy(MS, 50 * MS, size=1 << 29, site=11)


def starving(process):
    for at in range(MS, 201 * MS, MS):
        process.launch("k", at, ends=at + 9 * US)


def starting(process):
    process.call("cuInit", MS, 300 * MS)
    process.copy(301 * MS)


def compiling(process):
    flags = ReturnFlag.COMPILED | ReturnFlag.JIT_CACHE_OFF
    process.in_context("cuModuleLoadData", MS, 900 * MS, return_flags=flags, site=9)


def hanging(process):
    process.launch("k", MS, site=10)
    process.sync_stream(2 * MS, None, site=11)
    process.heartbeat(900 * MS)


def faulting(process):
    process.launch("k", MS, site=10)
    process.sync_stream(2 * MS, 41 * MS, result=700, site=11)


@pytest.mark.parametrize(
    ("program", "kind", "line"),
    [
        (waiting_for_a_kernel, "gpu", 11),
        (copying, "calls", 11),
        (starving, "host", None),
        (starting, "startup", None),
        (compiling, "startup", 9),
        (hanging, "hang", 10),
        (faulting, "fault", 10),
        (lambda process: process.heartbeat(MS), "none", None),
    ],
)
def test_json_has_the_sentence_that_opens_the_text(tmp_path, program, kind, line):
    process = Process()
    program(process)
    folder = process.write(tmp_path / "rec", **({"end": None} if kind == "hang" else {}))
    result = harness.report(folder)
    verdict = result["verdict"]
    assert (verdict["kind"], verdict["site"] and verdict["site"]["line"]) == (kind, line)
    text = harness.execute(STALLBLAME, "report", folder).stdout
    assert " ".join(text.split()).startswith(verdict["text"])

    del result["verdict"]  # as in a report of release 0.1.0
    (tmp_path / "saved.json").write_text(json.dumps(result))
    assert harness.report(tmp_path / "saved.json")["verdict"] == verdict
