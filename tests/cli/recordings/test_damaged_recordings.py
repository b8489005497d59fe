"""A damaged recording gives what is whole, or one line of error: never a crash or a hang."""

import json
import os
import random
import struct

import harness
import pytest
from harness import MS, US
from synthetic import Note, Process, layout
from synthetic.layout import Record
from synthetic.programs import Program
from synthetic.reading import note_ids
from synthetic.things import NativeFrame

PATIENCE_S = 30
FORMATS = ("json", "text")


def run_report(folder, form="json"):
    words = harness.STALLBLAME, "report", "--format", form, folder
    return harness.execute(*words, timeout=PATIENCE_S, errors="replace")


def assert_refused(done):
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert len(done.stderr.splitlines()) == 1, done.stderr


def assert_damaged(folder):
    done = run_report(folder)
    assert_refused(done)
    assert " is damaged at byte " in done.stderr


def assert_read_or_refused(folder, form="json"):
    done = run_report(folder, form)
    if done.returncode != 0:
        assert_refused(done)
    elif form == "json":
        for stall in json.loads(done.stdout)["stalls"]:
            assert sum(cause["ns"] for cause in stall["causes"]) == stall["total_ns"]


def small_process(steps=2, **options):
    process = Process(**options)
    for at in range(100 * MS, (steps + 1) * 100 * MS, 100 * MS):
        process.launch("slow", at, ends=at + 50 * MS, site=10, range="step")
        process.copy(at + MS, at + 50 * MS + 6 * US, site=11)
    return process


@pytest.fixture
def segment(tmp_path):
    (path,) = small_process().write(tmp_path).iterdir()
    return path


def overwrite(segment, offset, form, value):
    content = bytearray(segment.read_bytes())
    struct.pack_into("<" + form, content, offset, value)
    segment.write_bytes(content)


def offset_of(segment, wanted):
    return next(at for record, at, _ in layout.walk(segment.read_bytes()) if record is wanted)


def calls_in(result):
    return sum(stall["count"] for stall in result["stalls"])


@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_a_file_cut_at_any_byte_gives_the_calls_that_are_whole(segment, stride):
    content = segment.read_bytes()
    ends = [(record, offset + size) for record, offset, size in layout.walk(content)]
    for length in range(0, len(content), stride):
        segment.write_bytes(content[:length])
        whole = [record for record, end in ends if end <= length]
        if Record.PROCESS not in whole:
            assert_refused(run_report(segment.parent))
            continue
        result = harness.report(segment.parent)
        assert calls_in(result) == whole.count(Record.RETURN), length
        assert len(result["waiting"]) == whole.count(Record.CALL) - calls_in(result), length
        assert not result["processes"][0]["complete"], length
        # Cut between two records, the file is just like that of a process which was killed.
        if length not in (end for _, end in ends):
            assert note_ids(result, "warning"), length


def test_the_unwritten_space_of_a_killed_process_is_no_damage(tmp_path):
    (segment,) = small_process().write(tmp_path, end=None).iterdir()
    os.truncate(segment, 1 << 20)
    result = harness.report(tmp_path)
    assert (calls_in(result), result["processes"][0]["complete"]) == (4, False)


@pytest.mark.parametrize(("lost", "warning"), [(2, "cut-off"), (-1, "incomplete")])
def test_a_missing_segment_is_reported(tmp_path, lost, warning):
    segments = sorted(small_process(steps=30).write(tmp_path, segment_bytes=1024).iterdir())
    assert calls_in(harness.report(tmp_path)) == 60
    before = (layout.walk(segment.read_bytes()) for segment in segments[:lost])
    returns_before = sum(record is Record.RETURN for records in before for record, _, _ in records)
    segments[lost].unlink()
    result = harness.report(tmp_path)
    assert 0 < calls_in(result) == returns_before < 60
    assert not result["processes"][0]["complete"]
    assert note_ids(result, "warning") == [warning]


def test_a_process_killed_at_once_does_not_hide_the_others(tmp_path):
    (stillborn,) = small_process(pid=7).write(tmp_path).iterdir()
    os.truncate(stillborn, layout.SEGMENT_HEADER.size)
    result = harness.report(small_process(pid=8).write(tmp_path))
    assert [process["pid"] for process in result["processes"]] == [8]


def test_a_foreign_file_is_refused_by_name(segment):
    segment.write_bytes(b"#!/bin/sh\necho this is no recording\n" * 10)
    done = run_report(segment.parent)
    assert_refused(done)
    assert segment.name in done.stderr


def test_a_newer_version_is_refused_as_such(segment):
    overwrite(segment, len(layout.MAGIC), "I", layout.VERSION + 1)
    done = run_report(segment.parent)
    assert_refused(done)
    assert "version" in done.stderr.replace(str(segment.parent), "")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(path)])
def test_a_segment_that_is_no_file_is_refused(segment, make):
    segment.unlink()
    make(segment)
    assert_refused(run_report(segment.parent))


def test_a_packed_segment_that_is_not_packed_is_refused(segment):
    segment.rename(f"{segment}.zst")
    assert_refused(run_report(segment.parent))


# The record, the offset and struct format of a field in it, and a value that it cannot have.
BAD_FIELDS = {
    "type": (Record.CALL, 0, "H", 999),
    "no length": (Record.CALL, 2, "H", 0),
    "length of one word": (Record.CALL, 2, "H", 1),
    "string id": (Record.STRING, 4, "I", 5),
    "string length": (Record.STRING, 8, "I", 2**32 - 1),
    "host": (Record.PROCESS, 40, "I", 999),
    "frame count": (Record.STACK, 12, "I", 200),
    "frame's file": (Record.STACK, 16, "I", 999),
    "action": (Record.API, 12, "B", 200),
    "scope": (Record.API, 13, "B", 200),
    "stream's context": (Record.STREAM, 8, "I", 999),
    "stream kind": (Record.STREAM, 12, "I", 9),
    "range's thread": (Record.RANGE_BEGIN, 4, "I", 999),
    "range's begin": (Record.RANGE_BEGIN, 8, "Q", 2**63),
    "no handle": (Record.RANGE_BEGIN, 16, "Q", 0),
    "range's name": (Record.RANGE_BEGIN, 24, "I", 999),
    "length of range's name": (Record.RANGE_BEGIN, 28, "I", 9),
    "ending thread": (Record.RANGE_END, 4, "I", 999),
    "range's end": (Record.RANGE_END, 8, "Q", 2**63),
    "no thread": (Record.CALL, 4, "I", 0),
    "thread": (Record.CALL, 4, "I", 999),
    "entry time": (Record.CALL, 8, "Q", 2**63),
    "stack": (Record.CALL, 16, "I", 999),
    "stream": (Record.CALL, 20, "I", 999),
    "range": (Record.CALL, 24, "I", 999),
    "api": (Record.CALL, 28, "H", 999),
    "kernel name": (Record.CALL, 32, "I", 999),
    "return before entry": (Record.RETURN, 8, "Q", 1),
    "progress stream": (Record.PROGRESS, 4, "I", 999),
}


def test_a_definition_that_is_refused_is_not_used(tmp_path):
    process = small_process()
    process.launch("late", 500 * MS, ends=501 * MS, site=NativeFrame("/lib/late.so", 0x1000))
    (segment,) = process.write(tmp_path).iterdir()
    overwrite(segment, offset_of(segment, Record.MODULE) + 8, "I", 2**32 - 1)
    assert_damaged(tmp_path)


@pytest.mark.parametrize("field", BAD_FIELDS)
def test_an_impossible_field_is_refused(segment, field):
    record, offset, form, value = BAD_FIELDS[field]
    overwrite(segment, offset_of(segment, record) + offset, form, value)
    assert_damaged(segment.parent)


def test_a_range_of_format_1_that_is_inside_itself_is_refused(tmp_path):
    (segment,) = small_process(version=1).write(tmp_path).iterdir()
    overwrite(segment, offset_of(segment, Record.RANGE) + 8, "I", 1)
    assert_refused(run_report(tmp_path))


ODD_FIELDS = {
    "range that ends before it begins": (Record.RANGE_END, 8, "Q", 1),
    "end of a range that is not open": (Record.RANGE_END, 16, "Q", 7),
    "range with no name": (Record.RANGE_BEGIN, 28, "I", 0),
    "length beyond the file": (Record.CALL, 2, "H", 2**16 - 1),
    "launch with no stream": (Record.CALL, 20, "I", 0),
    "call with no stack": (Record.CALL, 16, "I", 0),
    "call before the process": (Record.CALL, 8, "Q", 1),
    "more marks than launches": (Record.PROGRESS, 24, "I", 2**32 - 1),
    "pending after done": (Record.PROGRESS, 8, "Q", 2**61),
    "done before launch": (Record.PROGRESS, 16, "Q", 1),
    "end before start": (Record.END, 8, "Q", 1),
    "huge world": (Record.PROCESS, 32, "I", 2**32 - 1),
    "name that is not UTF-8": (Record.STRING, 16, "H", 0xFFFE),
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("field", ODD_FIELDS)
def test_a_senseless_field_does_no_harm(segment, field, form):
    record, offset, field_form, value = ODD_FIELDS[field]
    overwrite(segment, offset_of(segment, record) + offset, field_form, value)
    done = run_report(segment.parent, form)
    assert done.returncode == 0, done.stderr
    if form == "json":
        assert calls_in(json.loads(done.stdout)) == (0 if field == "length beyond the file" else 4)


@pytest.mark.parametrize("rounds", [300, pytest.param(5000, marks=pytest.mark.slow)])
def test_random_flips_do_no_harm(tmp_path, rounds):
    program = Program(seed=rounds, calls=150, lines=20)
    program.watch_coarsely(100 * US)
    process = program.process
    process.use_cupti()
    for step in program.steps[::3]:
        if step.kind in ("kernel", "graph"):
            process.activity(step.call, step.end - 4 * US, step.end, name="node")
    process.note(Note.MARKS_SKIPPED, 2 * MS, count=1, text="no room")
    (segment,) = process.write(tmp_path).iterdir()
    sound = segment.read_bytes()
    for seed in range(rounds):
        chance, content = random.Random(seed), bytearray(sound)
        for _ in range(chance.randint(1, 3)):
            content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
        segment.write_bytes(content)
        print("seed", seed)
        assert_read_or_refused(tmp_path, FORMATS[seed % len(FORMATS)])
