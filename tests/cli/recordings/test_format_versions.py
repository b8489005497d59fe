"""Format 2 stays open to additions, and format 1 reads as before."""

import harness
from cli_support import assert_refused, one_stall, stallblame
from harness import MS, US
from retention import ROUNDS, TINY_SEGMENT_BYTES, feed, rounds_of_launches, unordered
from synthetic import Process, layout
from synthetic.layout import Record
from synthetic.reading import shares, stall_at

LATER_TYPES = 200, 256 + Record.CALL, 2**16 - 1


def unknown_record(kind, words):
    return layout.RECORD_HEADER.pack(kind, words).ljust(words * layout.WORD_BYTES, b"\xa5")


def with_additions(process):
    for number in range(60):
        record = unknown_record(LATER_TYPES[number % 3], 1 + number % 20)
        process.verbatim(record, at=number * 100 * MS)
    process.note(200, at=MS, text="from a later release")
    return process


def test_unknown_records_notes_and_flags_are_skipped(tmp_path):
    process = with_additions(rounds_of_launches(False))
    process.flags |= 1 << 31
    for call in process.calls:
        call.flags |= 1 << 15
        call.return_flags |= 1 << 15
    plain = harness.report(rounds_of_launches(False).write(tmp_path / "plain"))
    assert harness.report(process.write(tmp_path / "later")) == plain


def test_packing_and_dropping_pass_over_unknown_records(tmp_path):
    process = with_additions(rounds_of_launches(False))
    source = process.write(tmp_path / "source", segment_bytes=TINY_SEGMENT_BYTES)
    whole, run = harness.report(source), feed(source, tmp_path / "rec")
    assert unordered(run.json) == unordered(whole)
    kept = harness.report("--last", "1s", run.folder)
    assert shares(stall_at(kept, 1000 + ROUNDS)) == shares(stall_at(whole, 1000 + ROUNDS))


def test_an_unknown_record_in_format_1_is_damage(tmp_path):
    folder = with_additions(one_stall(version=1)).write(tmp_path)
    assert_refused(stallblame("report", folder), "unknown type")


def test_both_formats_give_the_same_report(tmp_path):
    def report(version, *flags):
        process = Process(version=version)
        for number in range(1, 61):
            at, step = number * 10 * MS, f"train/step {number}"
            process.launch("k", at, ends=at + 5 * MS, site=10, range=f"{step}/forward")
            process.sync_context(at + MS, at + 5 * MS + 2 * US, site=11, range=step)
        result = harness.report(*flags, process.write(tmp_path / str(version)))
        # Only format 2 has the times of ranges, so format 1's steps come from the calls.
        return result | {"steps": result["steps"] and result["steps"]["count"]}

    for flags in (), ("--range", "step 57"), ("--range", "train"):
        assert report(1, *flags) == report(2, *flags)


def test_the_shim_writes_the_version_that_has_samples(tmp_path):
    settings = {"STALLBLAME_OUTPUT": tmp_path, "STALLBLAME_REPORT": 0, "SIMCUDA_COSTS": 0}
    program = harness.BUILD / "tests/fixtures/programs/nvtx_script"
    harness.execute(program, "init", env=harness.environment(LD_PRELOAD=harness.SHIM, **settings))
    (segment,) = tmp_path.glob("*.sbr")
    _, version, _ = layout.SEGMENT_HEADER.unpack_from(segment.read_bytes())
    samples = {path.name for path in (harness.SOURCE / "tests/fixtures/recordings").iterdir()}
    assert samples == {f"v{number}" for number in range(1, version + 1)}
