"""Packing, retention and the size limit."""

import json
import os
import random
import signal
import time
from pathlib import Path

import harness
import pytest
from cli_support import (
    assert_refused,
    folding_pid,
    on_terminal,
    one_stall,
    stallblame,
    started,
    wait_until,
)
from harness import MS, STALLBLAME, US
from long_job import PROGRAM, DiskPeak, disk_bytes, environment, reported_counts
from retention import (
    FEEDER,
    OLD_SYNC_LINE,
    ROUND_NS,
    ROUNDS,
    TINY_SEGMENT_BYTES,
    WORKER_LINE,
    feed,
    rounds_of_launches,
    unordered,
)
from synthetic import Memory, Process
from synthetic.layout import BlockedOn
from synthetic.programs import Program
from synthetic.reading import note_ids, shares, stall_at

LIMIT_BYTES = 4_000_000
# Enough to need dropping, at a pace that a busy machine can follow.
LONG_JOB = [PROGRAM, 250_000, 60_000]


def test_element_writes_pack_to_a_few_bytes_a_call(tmp_path):
    process, chance, now = Process(), random.Random(1), MS
    for element in range(10_000):
        entry, now = now, now + chance.randint(1500, 1900)
        copy = process.copy(entry, now, source=Memory.PAGEABLE, destination=Memory.DEVICE, site=5)
        copy.detail = copy.detail._replace(destination_address=2**40 + 4 * element)
        entry = now + chance.randint(1100, 1400)
        now = entry + chance.randint(3000, 3500)
        process.call("cuStreamSynchronize", entry, now, stream=process.legacy, site=6)
        now += chance.randint(1100, 1400)
    source = process.write(tmp_path / "source", segment_bytes=400_000)
    run = feed(source, tmp_path / "rec", drop=False)
    assert sum(path.stat().st_size for path in run.folder.glob("*.sbr*")) < 20_000 * 4
    assert run.json == harness.report(source)


def test_a_packed_segment_that_is_cut_or_changed_is_noticed(tmp_path):
    source = Program(seed=1, calls=300).process.write(tmp_path / "source", segment_bytes=10_000)
    folder = feed(source, tmp_path / "rec", drop=False).folder
    (segment,) = folder.glob("*.000001.sbr.zst")
    sound = segment.read_bytes()
    segment.write_bytes(sound[: len(sound) // 2])
    assert "cut-off" in note_ids(harness.report(folder), "warning")
    segment.write_bytes(sound[:-20] + bytes([sound[-20] ^ 1]) + sound[-19:])
    assert_refused(stallblame("report", folder), "damaged")


def test_interleaved_ranks_sum_to_the_same_report_as_their_whole_recordings(tmp_path):
    for rank in range(3):
        process = Program(seed=rank, calls=1500, lines=30).process
        process.pid, process.rank, process.world_size = 100 + rank, rank, 3
        end = max(call.until for call in process.calls) + 100 * MS
        process.launch(f"hung_{rank}", end, site=90)
        process.call("cuStreamSynchronize", end + MS, None, stream=process.legacy, site=91 + rank)
        process.write(tmp_path / "source", end=None, segment_bytes=TINY_SEGMENT_BYTES)
    whole = harness.report(tmp_path / "source")
    run = feed(tmp_path / "source", tmp_path / "rec")
    assert not list(run.folder.glob("*.000000.*"))
    assert [process["rank"] for process in run.json["processes"]] == [0, 1, 2]
    assert len(whole["waiting"]) == 3
    assert unordered(run.json) == unordered(whole)
    assert run.text.splitlines()[0] == stallblame("report", run.folder).stdout.splitlines()[0]
    pages = [
        stallblame("report", "--format", "html", source).stdout
        for source in (run.folder, tmp_path / "source")
    ]
    assert pages[0].count('"launchNs"') == pages[1].count('"launchNs"') > 0


@pytest.mark.parametrize("cupti", [False, True])
def test_the_kept_detail_is_blamed_as_before(tmp_path, cupti):
    source = rounds_of_launches(cupti).write(tmp_path / "source", segment_bytes=TINY_SEGMENT_BYTES)
    whole = harness.report(source)
    run = feed(source, tmp_path / "rec", "--from", "1us")
    assert "only the detail kept" in run.text
    assert unordered(run.json) == unordered(whole)

    kept = harness.report("--from", "1us", run.folder)
    assert "detail-dropped" in note_ids(kept, "warning")
    assert kept["processes"][0]["covered_ns"] < whole["processes"][0]["covered_ns"]
    lines = sorted(stall["site"]["line"] for stall in kept["stalls"] if stall["site"]["line"] > 1)
    assert lines == [*range(lines[0], 1001 + ROUNDS), OLD_SYNC_LINE, WORKER_LINE]
    assert 1001 < lines[0] < 1000 + ROUNDS
    # The launches that the checkpoint carries have marks, but no activity records.
    for line in lines[cupti:]:
        assert shares(stall_at(kept, line)) == shares(stall_at(whole, line))
    assert not note_ids(harness.report("--last", "100ms", run.folder), "warning")


def test_kept_detail_follows_events_that_were_recorded_in_the_dropped_part(tmp_path):
    process = rounds_of_launches(False)
    producer, consumer, end = process.stream(), process.stream(), (ROUNDS + 2) * ROUND_NS
    process.launch("producer", 4 * MS, ends=end + 20 * MS, stream=producer, site=70)
    process.record_event(7, 5 * MS, stream=producer)
    process.wait_event(7, 6 * MS, stream=consumer)
    process.launch("consumer", 7 * MS, ends=end + 25 * MS, stream=consumer, site=71)
    process.sync_event(7, end - 50 * MS, end + 20 * MS + 5 * US, site=72)
    other = process.thread()
    process.sync_stream(end, end + 25 * MS + 5 * US, stream=consumer, thread=other, site=73)
    source = process.write(tmp_path / "source", segment_bytes=TINY_SEGMENT_BYTES)
    kept = harness.report("--from", "1us", feed(source, tmp_path / "rec").folder)
    assert "detail-dropped" in note_ids(kept, "warning")
    for line in 72, 73:
        assert stall_at(kept, line)["causes"][0]["name"] == "producer"
        assert shares(stall_at(kept, line)) == shares(stall_at(harness.report(source), line))


def test_the_end_of_a_long_recording_is_analysed_from_a_seek_checkpoint(tmp_path):
    settings = {"STALLBLAME_OUTPUT": tmp_path, "STALLBLAME_REPORT": 0}
    done = harness.execute(PROGRAM, 500_000, env=environment(LD_PRELOAD=harness.SHIM, **settings))
    counts, whole = json.loads(done.stdout)["counts"], harness.report(tmp_path)
    wall_ns = whole["processes"][0]["wall_ns"]
    last_ns = wall_ns // 5
    early = harness.report("--to", f"{wall_ns - last_ns}ns", tmp_path)
    for flags in ("--from", f"{wall_ns - last_ns}ns"), ("--last", f"{last_ns}ns"):
        late = harness.report(*flags, tmp_path)
        assert not note_ids(late, "warning")
        parts = [reported_counts(part, counts) for part in (early, late)]
        # A call that spans the moment is in both.
        assert sum(parts[1].values()) > 0
        assert {parts[0][call] + parts[1][call] - counts[call] for call in counts} <= {0, 1}


def test_a_damaged_checkpoint_or_summary_is_refused(tmp_path):
    source = rounds_of_launches(False).write(tmp_path / "source", segment_bytes=TINY_SEGMENT_BYTES)
    folder = feed(source, tmp_path / "rec").folder
    whole = harness.report(folder)
    (totals,) = folder.glob("*.totals")
    os.truncate(totals, totals.stat().st_size - 1)
    assert harness.report(folder) == whole
    os.truncate(folder / "summary.json", 100)
    assert_refused(stallblame("report", folder), "summary.json")
    (folder / "summary.json").unlink()
    assert note_ids(harness.report(folder), "warning") == ["detail-dropped", "damaged-totals"]
    totals.unlink()
    (checkpoint,) = folder.glob("*.head.zst")
    for size in (checkpoint.stat().st_size - 1, 30, 3):
        os.truncate(checkpoint, size)
        assert_refused(stallblame("report", folder), checkpoint.name)


def test_the_users_summary_is_neither_replaced_nor_taken_for_ours(tmp_path):
    source = rounds_of_launches(False).write(tmp_path / "source", segment_bytes=TINY_SEGMENT_BYTES)
    (folder := tmp_path / "rec").mkdir()
    theirs = {
        "summary.json": json.dumps(harness.report(one_stall().write(tmp_path / "other"))),
    }
    for name, text in theirs.items():
        (folder / name).write_text(text)
    assert unordered(feed(source, folder).json) == unordered(harness.report(source))
    for ours in folder / "stallblame-summary.json", *folder.glob("*.totals"):
        ours.unlink()
    assert "detail-dropped" in note_ids(harness.report(folder), "warning")
    assert {name: (folder / name).read_text() for name in theirs} == theirs


def many_sites(count, kernel):
    process = Process()
    for number in range(count):
        at = (number + 1) * MS
        process.launch(kernel, at, ends=at + 500 * US, site=2 * number + 1)
        process.sync_stream(at + 100 * US, at + 505 * US, site=2 * number + 2)
    return process


def test_a_summary_larger_than_the_limit_is_kept_within_it(tmp_path):
    process = many_sites(1200, "kernel")
    source = process.write(tmp_path / "source", segment_bytes=4 * TINY_SEGMENT_BYTES)
    whole = stallblame("report", "--format", "json", source).stdout
    run = feed(source, tmp_path / "rec")
    assert sum(path.stat().st_size for path in run.folder.iterdir()) < 1_000_000 < len(whole)
    assert unordered(run.json) == unordered(json.loads(whole))


@pytest.mark.slow
def test_no_detail_is_dropped_for_a_summary_that_could_not_be_read_back(tmp_path):
    """Each name takes 30 kB of JSON, and next to nothing once it is packed."""
    process = many_sites(12_000, "k" * 30_000)
    for number in range(12_000, 100_000):
        process.sync_stream((number + 1) * MS, (number + 1) * MS + 5 * US, site=2)
    source, folder = process.write(tmp_path / "source", segment_bytes=40_000), tmp_path / "rec"
    feeding = [*FEEDER, source, "linger"]
    run = stallblame("run", "-o", folder, "--max-size", "2MB", *feeding)
    assert run.returncode == 0
    assert stallblame("report", source).stdout.splitlines()[0] in run.stderr
    # An early summary may still have been small enough to save, and then it stands for its time.
    whole, kept = harness.report(folder), harness.report("--stacks", folder)
    (process,) = kept["processes"]
    assert process["wall_ns"] - process["covered_ns"] <= whole["processes"][0]["wall_ns"]
    assert whole["processes"][0]["wall_ns"] >= 100_000 * MS or "summary-behind" in note_ids(
        whole, "warning"
    )
    assert not whole["running"]


def start_long_job(folder, *launcher):
    command = [
        STALLBLAME,
        "run",
        "-o",
        folder,
        "--all",
        "--max-size",
        LIMIT_BYTES,
        *launcher,
        *LONG_JOB,
        "hold",
    ]
    return started(*command, env=environment())


def assert_counts_are_exact(folder, counts):
    assert reported_counts(harness.report(folder), counts) == counts


@pytest.mark.unsanitized
def test_totals_are_exact_under_the_limit_while_the_job_lives_and_after(tmp_path):
    with DiskPeak(tmp_path) as disk, start_long_job(tmp_path) as run:
        counts = json.loads(run.stdout.readline())["counts"]
        wait_until(lambda: list(tmp_path.glob("*.head.zst")))
        assert_counts_are_exact(tmp_path, counts)
        text = run.communicate("\n", timeout=60)[1]
    assert f"{counts['cuLaunchKernel']:,} calls" in text
    assert_counts_are_exact(tmp_path, counts)
    assert not note_ids(harness.report(tmp_path), "warning")
    assert 0 < disk.bytes <= LIMIT_BYTES
    suffixes = {path.suffix for path in tmp_path.iterdir()}
    assert suffixes == {".zst", ".totals", ".json", ".gz", ".txt"}


@pytest.mark.unsanitized
def test_retention_outlives_a_killed_supervisor_while_a_grandchild_records(tmp_path):
    with start_long_job(tmp_path, "sh", "-c", '"$@"; exit', "sh") as run:
        wait_until(lambda: list(tmp_path.glob("*.sbr.zst")))
        run.kill()
        counts = json.loads(run.stdout.readline())["counts"]
        run.communicate("\n", timeout=60)  # until the last holder of its output has gone
    assert list(tmp_path.glob("*.head.zst"))
    assert_counts_are_exact(tmp_path, counts)


def test_if_retention_dies_the_program_ends_well_and_the_report_says_what_it_lacks(tmp_path):
    with DiskPeak(tmp_path) as disk, start_long_job(tmp_path) as run:
        wait_until(lambda: list(tmp_path.glob("*.head.zst")))
        os.kill(folding_pid(run), signal.SIGKILL)
        text = run.communicate("\n", timeout=60)[1]
        assert run.returncode == 0
    assert "leave out the last" in text
    assert "summary-behind" in note_ids(harness.report(tmp_path), "warning")
    assert disk.bytes <= LIMIT_BYTES


def preloaded(folder, max_size):
    settings = {"STALLBLAME_OUTPUT": folder, "STALLBLAME_MAX_SIZE": max_size}
    settings["STALLBLAME_RETENTION"] = 0
    return harness.execute(PROGRAM, 50_000, env=environment(LD_PRELOAD=harness.SHIM, **settings))


def test_with_no_retention_recording_stops_at_the_limit(tmp_path):
    done = preloaded(tmp_path, "1.5MiB")
    assert done.returncode == 0
    assert "reached its size limit" in done.stderr
    assert 1.2 * 2**20 < disk_bytes(tmp_path) <= 1.5 * 2**20
    result = harness.report(tmp_path)
    assert note_ids(result, "warning") == ["size-limit"]
    assert not result["processes"][0]["complete"]
    assert not result["waiting"]


def test_the_shim_ignores_a_senseless_limit(tmp_path):
    counts = json.loads(preloaded(tmp_path, "plenty").stdout)["counts"]
    assert_counts_are_exact(tmp_path, counts)
    assert note_ids(harness.report(tmp_path), "warning") == ["bad-setting"]


@pytest.mark.parametrize("size", ["", "5", "999kB", "-1GB", "1e9", "1XB", "1GBs", "9" * 30])
def test_a_senseless_limit_is_refused(tmp_path, size):
    assert_refused(stallblame("run", "-o", tmp_path, "--max-size", size, "true"), "--max-size")


def test_a_quick_report_shows_no_progress(tmp_path):
    with on_terminal(STALLBLAME, "report", one_stall().write(tmp_path)) as terminal:
        assert "reading the recording" not in terminal.read()


def hold_up(report, folder):
    """Makes a report take over a second, by stopping it once it has begun to read."""
    counters = Path(f"/proc/{report.pid}/io")
    first_bytes = sum(path.stat().st_size for path in sorted(folder.glob("*.sbr"))[:6])
    while int(counters.read_text().split()[1]) < first_bytes:
        pass
    report.send_signal(signal.SIGSTOP)
    time.sleep(1.1)
    report.send_signal(signal.SIGCONT)


def test_a_slow_report_shows_progress_on_a_terminal_only(tmp_path):
    settings = {"STALLBLAME_OUTPUT": tmp_path, "STALLBLAME_REPORT": 0, "STALLBLAME_RETENTION": 0}
    harness.execute(PROGRAM, 250_000, env=environment(LD_PRELOAD=harness.SHIM, **settings))
    with on_terminal(STALLBLAME, "report", tmp_path) as terminal:
        hold_up(terminal.process, tmp_path)
        assert "\rstallblame: reading the recording" in terminal.read()
    with started(STALLBLAME, "report", tmp_path) as report:
        hold_up(report, tmp_path)
        assert report.communicate(timeout=60)[1] == ""


def test_samples_count_the_same_after_their_segments_are_dropped(tmp_path):
    process = Process()
    for number in range(40):
        at = (1 + 60 * number) * MS
        process.launch("k", at, ends=at + MS)
        process.sample(at + MS, at + 20 * MS, site=7, blocked_on=BlockedOn.SLEEP)
        process.sample(at + 20 * MS, at + 60 * MS, site=8, delayed=0.5)
    source = process.write(tmp_path / "source", segment_bytes=TINY_SEGMENT_BYTES)
    run, whole = feed(source, tmp_path / "rec"), harness.report(source)
    assert list(run.folder.glob("*.head.zst"))
    assert {line["site"]["line"] for line in whole["idle_by_line"][:2]} == {7, 8}
    assert unordered(run.json["idle_by_line"]) == unordered(whole["idle_by_line"])
