"""A JSON report loads back whole, and a broken one is refused with its place."""

import copy
import json
import random

import harness
import pytest
from harness import MS, STALLBLAME, US
from synthetic import Frame, Note, Process
from synthetic.programs import Program
from synthetic.things import NativeFrame

SITE = {"file": "/src/nbody.cu", "line": 58, "function": "step()"}
KERNEL = {"kind": "kernel", "name": "move(Body*, int)", "ns": 2220 * MS, "site": SITE}
MINIMAL = {
    "schema": 1,
    "processes": [
        {
            "pid": 71,
            "host": "n1",
            "rank": None,
            "command": "./nbody",
            "wall_ns": 2610 * MS,
            "complete": True,
        }
    ],
    "stalls": [
        {
            "call": "cudaMemcpy",
            "site": SITE,
            "count": 10,
            "total_ns": 2221 * MS,
            "causes": [KERNEL, {"kind": "transfer", "ns": MS}],
        }
    ],
    "waiting": [
        {
            "call": "cudaStreamSynchronize",
            "site": {},
            "for_ns": 9 * MS,
            "on": {"kind": "kernel", "name": "k()", "site": {}},
        }
    ],
    "findings": [{"rule": "small-launch", "site": {}, "fix": "Launch it …", "saving_ns": None}],
}


def random_program(folder, seed=0):
    program = Program(seed, 300, lines=25)
    program.watch_coarsely(100 * US)
    program.process.write(folder)


def job(folder):
    for rank in range(4):
        process = Process(pid=100 + rank, rank=rank, world_size=4, gpu=f"gpu{min(rank, 2)}")
        late = 80 * MS if rank == 3 else MS
        process.launch("ncclDevKernel_AllReduce", at=late, ends=90 * MS, site=10, range="step/sum")
        process.sync_stream(at=late + MS, until=90 * MS + 5 * US, site=11, range="step")
        process.write(folder)


def hang(folder):
    process = Process()
    process.call("cuInit", at=0, until=MS, site=NativeFrame("/gone/app", 0x1234))
    process.graph(["a", "b"], at=2 * MS, ends=5 * MS, site=(Frame("/app/é.py", 3), Frame("/b", 4)))
    process.sync_stream(at=3 * MS, until=5 * MS + 5 * US, site=4)
    process.launch("forever", at=6 * MS, site=5, grid=(1024, 1, 1), block=(1, 1, 1))
    process.sync_stream(at=7 * MS, until=None, site=6)
    process.note(Note.MARKS_SKIPPED, at=8 * MS, text="of a test")
    process.heartbeat(900 * MS)
    process.write(folder, end=None)


def cupti(folder):
    process = Process()
    process.use_cupti()
    for at in range(0, 200 * MS, 20 * MS):
        launch = process.launch("k", at=at + MS, ends=at + 10 * MS, site=2, block=(1, 1, 1))
        process.activity(launch, at + 2 * MS, at + 10 * MS)
        process.copy(at=at + 3 * MS, until=at + 11 * MS, size=8 << 20, site=3)
    process.write(folder)


def output(*arguments):
    done = harness.execute(STALLBLAME, "report", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def saved(folder, report):
    path = folder / "report.json"
    path.write_text(json.dumps(report))
    return path


@pytest.mark.parametrize("make", [random_program, job, hang, cupti])
def test_a_loaded_report_says_all_that_its_recording_did(tmp_path, make):
    """Fails for a field of the result that the text uses and the JSON's tables lack."""
    recording, report = tmp_path / "rec", tmp_path / "report.json"
    make(recording)
    output("--format", "json", "--stacks", "-o", report, recording)
    assert output("--format", "json", report) == report.read_text()
    for flags in [], ["--all", "--threads", "--stacks"], ["--group-by", "range"]:
        assert output(*flags, report) == output(*flags, recording)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_with_only_the_promised_fields_loads(tmp_path, encoding):
    path = tmp_path / "report.json"
    path.write_text(json.dumps(MINIMAL | {"later": 1}, ensure_ascii=False), encoding=encoding)
    (stall,) = harness.report(path)["stalls"]
    assert stall["by_kind_ns"]["kernel"] == 2220 * MS
    assert "cudaMemcpy at nbody.cu:58" in output("--all", path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"count": "10"}, ".stalls[0].count must be a number"),
        ({"total_ns": -1}, ".stalls[0].total_ns must be a number, 0 or more"),
        ({"total_ns": 1}, ".stalls[0] has causes that add up to more"),
        ({"call": None}, ".stalls[0].call is missing"),
        ({"site": {"line": 2**32}}, ".stalls[0].site.line is too large"),
        ({"causes": [{"kind": "gpu", "ns": 1}]}, '.stalls[0].causes[0].kind is "gpu"'),
        ({"threads": [{"process": 1}]}, ".stalls[0].threads[0].process is not an index"),
        ({"by_line": [{"largest_cause": 2}]}, "largest_cause that is not an index"),
    ],
)
def test_a_bad_member_is_named(tmp_path, change, message):
    path = saved(tmp_path, MINIMAL | {"stalls": [MINIMAL["stalls"][0] | change]})
    done = harness.execute(STALLBLAME, "report", path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("cudaMemcpy is not slow", "not a JSON report"),
        ('{"schema": 1,\n"stalls": [', "report.json:2: broken JSON"),
        ('{"a": ' + "[" * 100_000, "broken JSON"),
        ("{}", "no stallblame report"),
        ('{"schema": 2}', "has schema 2"),
        ("{\0}", "not text"),
    ],
    ids=range(7),
)
def test_what_is_no_report_is_refused(tmp_path, text, message):
    (tmp_path / "report.json").write_text(text)
    done = harness.execute(STALLBLAME, "report", tmp_path / "report.json")
    assert done.returncode == 2
    assert message in done.stderr


def members(value):
    """One (owner, key) for each member, looking only into the first item of each list."""
    if isinstance(value, list | dict) and value:
        for key in value if isinstance(value, dict) else [0]:
            yield value, key
            yield from members(value[key])


@pytest.mark.parametrize("make", [job, hang, cupti])
@pytest.mark.parametrize("tries", [40, pytest.param(10_000, marks=pytest.mark.slow)])
def test_no_emptied_member_crashes_the_text_report(tmp_path, make, tries):
    make(tmp_path / "rec")
    whole = harness.report("--stacks", tmp_path / "rec")
    places = range(len(list(members(whole))))
    for place in random.Random(0).sample(places, min(tries, len(places))):
        report = copy.deepcopy(whole)
        owner, key = list(members(report))[place]
        owner[key] = [] if isinstance(owner[key], list) else None
        for flags in [], ["--all", "--threads", "--stacks", "--group-by", "range"]:
            done = harness.execute(STALLBLAME, "report", *flags, saved(tmp_path, report))
            assert done.returncode in (0, 2), (key, list(owner), flags)
