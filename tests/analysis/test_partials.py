"""A report does not depend on where its processes were read, and survives losing some."""

import json
import shutil

import harness
import pytest
from cli_support import assert_refused, one_stall, stallblame
from large_job import STRAGGLER, write_job
from synthetic.programs import Program

SAMPLES = harness.SOURCE / "tests/fixtures/recordings"
WITH_ALL_DETAIL = sorted({path.parent for path in SAMPLES.rglob("*.000000.sbr*")})


def report_text(*arguments, workers):
    env = harness.environment(STALLBLAME_WORKERS=workers)
    done = stallblame("report", "--format", "json", *arguments, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_survives_packing(folder):
    """A report on one process skips the tables, and `gather` cannot."""
    env = harness.environment(STALLBLAME_WORKERS=3)
    gathered = stallblame("gather", "--format", "json", "--stacks", folder, "--", "env", env=env)
    assert json.loads(gathered.stdout) == json.loads(report_text("--stacks", folder, workers=1))


@pytest.mark.parametrize("sample", WITH_ALL_DETAIL, ids=lambda path: str(path.relative_to(SAMPLES)))
def test_packing_loses_nothing_of_a_sample(tmp_path, sample):
    assert_survives_packing(shutil.copytree(sample, tmp_path / "rec"))


def test_packing_loses_nothing_of_a_rank(tmp_path):
    write_job(tmp_path, 8, ranks=[STRAGGLER], layers=10)
    assert_survives_packing(tmp_path)


@pytest.mark.parametrize("seed", range(3))
def test_packing_loses_nothing_of_a_random_program(tmp_path, seed):
    assert_survives_packing(Program(seed=seed, calls=1500, lines=3).process.write(tmp_path))


def write_ranks(folder, count, calls=200, **options):
    for rank in range(count):
        process = Program(seed=rank, calls=calls, lines=4).process
        process.host, process.pid = f"n{count - rank}", 100 + rank
        process.rank, process.world_size = rank, count
        process.write(folder, **options)
    return folder


def test_any_number_of_workers_gives_the_same_bytes(tmp_path):
    write_job(tmp_path / "training", 9, layers=10)
    for folder in tmp_path / "training", write_ranks(tmp_path / "random", 7):
        reports = {report_text("--stacks", folder, workers=count) for count in (1, 2, 3, 16)}
        assert len(reports) == 1


def test_a_job_s_stalls_are_its_processes_added_up(tmp_path):
    def by_place(result):
        return {(stall["call"], stall["site"]["line"]): stall for stall in result["stalls"]}

    job = by_place(harness.report(write_ranks(tmp_path / "job", 3, calls=600)))
    alone = []
    for path in sorted((tmp_path / "job").glob("*.sbr"), reverse=True):
        (folder := tmp_path / path.stem).mkdir()
        shutil.copy(path, folder)
        alone.append(by_place(harness.report(folder)))
    assert set(job) == set().union(*alone)
    for place, stall in job.items():
        parts = [each[place] for each in alone if place in each]
        for field in "count", "total_ns":
            assert stall[field] == sum(part[field] for part in parts)
        assert stall["first"]["ns"] == parts[0]["first"]["ns"]
        worst_ns = sorted((call["ns"] for part in parts for call in part["worst"]), reverse=True)
        assert [call["ns"] for call in stall["worst"]] == worst_ns[:5]


def test_quantiles_are_of_all_ranks_calls(tmp_path):
    """Each rank has more calls than are kept exactly."""
    for rank, ns in enumerate([10_000, 20_000, 90_000]):
        process = one_stall(pid=100 + rank, rank=rank, world_size=3)
        for number in range(1100):
            at = 10**8 + number * 100_000
            process.call("cuCtxSynchronize", at, at + ns, site=7)
        process.write(tmp_path)
    (stall,) = (s for s in harness.report(tmp_path)["stalls"] if s["site"]["line"] == 7)
    assert stall["median_ns"] == pytest.approx(20_000, rel=0.01)
    assert stall["p99_ns"] == pytest.approx(90_000, rel=0.01)


def test_missing_and_damaged_ranks_are_named_and_the_rest_reported(tmp_path):
    write_ranks(tmp_path, 8, segment_bytes=4096)
    for path in (*tmp_path.glob("*-101-*"), *tmp_path.glob("*-102-*")):
        path.unlink()
    (damaged,), (cut,) = (tmp_path.glob(f"*-{pid}-*.000001.sbr") for pid in (104, 106))
    damaged.write_bytes(b"not a segment at all")
    cut.unlink()
    assert report_text(tmp_path, workers=1) == report_text(tmp_path, workers=4)
    result = harness.report(tmp_path)
    assert [process["rank"] for process in result["processes"]] == [0, 3, 5, 6, 7]
    notes = {note["id"]: note["text"] for note in result["notes"]}
    assert notes["damaged-process"].startswith(f"Rank 4 is left out, because {damaged}")
    assert notes["cut-off"].startswith("Rank 6 ")
    assert cut.name.split(".")[0] in notes["cut-off"]
    assert "lacks ranks 1-2 of 8" in notes["missing-ranks"]
    checked = stallblame("check", "--budget", "1h", tmp_path)
    assert checked.returncode != 0
    assert "damaged" in checked.stdout + checked.stderr


def test_a_job_of_which_nothing_can_be_read_is_refused(tmp_path):
    for path in write_ranks(tmp_path, 2).iterdir():
        path.write_bytes(b"not a segment at all")
    assert_refused(stallblame("report", tmp_path), ".000000.sbr")


@pytest.mark.parametrize("count", ["0", "-1", "many", "2.5"])
def test_a_senseless_number_of_workers_is_refused(tmp_path, count):
    env = harness.environment(STALLBLAME_WORKERS=count)
    assert_refused(stallblame("report", tmp_path, env=env), "STALLBLAME_WORKERS")
