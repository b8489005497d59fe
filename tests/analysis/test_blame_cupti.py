"""What CUPTI's activity records add, and the way back to marks without them."""

import harness
import pytest
from harness import MS, US
from synthetic import ActivityKind, Memory, Note, Process, traced_job
from synthetic.reading import cause_of, exactly, note_ids, shares, stall_at

OWN = 6 * US
WAIT = 50


@pytest.fixture
def process():
    process = Process()
    process.use_cupti()
    return process


def launch_graph(process, at, line, activities=True):
    graph = process.graph(["a", "b"], at, ends=at + 41 * MS, site=10)
    if activities:
        process.activity(graph, at + 1 * MS, at + 11 * MS, name="a", written=at + 60 * MS)
        process.activity(graph, at + 11 * MS, at + 41 * MS, name="b", written=at + 60 * MS)
    process.sync_stream(at + 1 * MS, at + 41 * MS + OWN, site=line)


def test_a_graph_splits_into_its_kernels(process, tmp_path):
    launch_graph(process, 1 * MS, WAIT)
    result = harness.report(process.write(tmp_path))
    wait = stall_at(result, WAIT)
    assert result["processes"][0]["source"] == "cupti"
    assert shares(wait) == exactly({"a": 10 * MS, "b": 30 * MS, "driver": OWN})
    assert cause_of(wait, "b")["in_graph"]
    assert cause_of(wait, "b")["site"]["line"] == 10


def test_activities_can_be_ignored(process, tmp_path):
    launch_graph(process, 1 * MS, WAIT)
    result = harness.report("--source", "marks", process.write(tmp_path))
    assert result["processes"][0]["source"] == "marks"
    assert shares(stall_at(result, WAIT)) == exactly({"graph": 40 * MS, "driver": OWN})


def test_a_graph_seen_only_by_marks_suggests_cupti(tmp_path):
    process = Process()
    launch_graph(process, 1 * MS, WAIT, activities=False)
    assert "try-cupti" in note_ids(harness.report(process.write(tmp_path)), "hint")


def test_marks_take_over_when_another_profiler_takes_cupti(process, tmp_path):
    launch_graph(process, 1 * MS, 49)
    process.note(Note.CUPTI_TAKEN, 90 * MS)
    launch_graph(process, 100 * MS, WAIT, activities=False)
    result = harness.report(process.write(tmp_path))
    assert shares(stall_at(result, 49)) == exactly({"a": 10 * MS, "b": 30 * MS, "driver": OWN})
    assert shares(stall_at(result, WAIT)) == exactly({"graph": 40 * MS, "driver": OWN})
    assert any("cupti" in note for note in note_ids(result, "warning"))


def test_activities_tell_apart_what_polls_did_not(process, tmp_path):
    seen = (0, 90 * MS)
    process.activity(process.launch("short", 1 * MS, seen=seen), 2 * MS, 15 * MS, written=99 * MS)
    process.activity(process.launch("long", 2 * MS, seen=seen), 15 * MS, 50 * MS, written=99 * MS)
    process.sync_stream(10 * MS, 50 * MS + OWN, site=WAIT)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert shares(wait) == exactly({"short": 5 * MS, "long": 35 * MS, "driver": OWN})
    assert not cause_of(wait, "long")["estimated"]


def test_time_queued_behind_another_stream_is_told_from_running(process, tmp_path):
    hog = process.launch("hog", 1 * MS, ends=45 * MS, stream=process.stream())
    process.activity(hog, 2 * MS, 45 * MS)
    process.activity(process.launch("victim", 3 * MS, ends=50 * MS), 45 * MS, 50 * MS)
    process.sync_stream(10 * MS, 50 * MS + OWN, site=WAIT)
    victim = cause_of(stall_at(harness.report(process.write(tmp_path)), WAIT), "victim")
    assert [victim["ns"], victim["queued_ns"]] == exactly([40 * MS, 35 * MS])
    assert [rival["name"] for rival in victim["contended_with"]] == ["hog"]


def test_idle_time_is_put_between_the_lines_around_it(process, tmp_path):
    process.activity(process.launch("before", 1 * MS, ends=10 * MS), 2 * MS, 10 * MS)
    process.sync_stream(3 * MS, 10 * MS + OWN, site=20)
    process.activity(process.launch("after", 100 * MS, ends=110 * MS, site=30), 101 * MS, 110 * MS)
    process.sync_stream(102 * MS, 110 * MS + OWN, site=40)
    result = harness.report(process.write(tmp_path))
    idle = result["idle"][0]
    assert (idle["after_call"], idle["count"]) == ("cuStreamSynchronize", 1)
    assert (idle["after"]["line"], idle["until"]["line"], idle["ns"]) == (20, 30, exactly(91 * MS))
    (device,) = result["processes"][0]["devices"]
    assert (device["busy_ns"], device["operations"]) == (exactly(17 * MS), 2)


def test_migration_is_counted_within_the_kernel_that_it_slowed(process, tmp_path):
    process.activity(process.launch("faulting", 1 * MS, ends=50 * MS), 2 * MS, 50 * MS)
    process.activity(None, 20 * MS, 35 * MS, kind=ActivityKind.MIGRATE_TO_GPU, size=1 << 26)
    process.activity(None, 60 * MS, 61 * MS, kind=ActivityKind.MIGRATE_TO_HOST, size=1 << 12)
    process.sync_stream(10 * MS, 50 * MS + OWN, site=WAIT)
    result = harness.report(process.write(tmp_path))
    assert cause_of(stall_at(result, WAIT), "faulting")["migration_ns"] == exactly(15 * MS)
    migrated = [result["processes"][0][f"migrated_to_{side}_bytes"] for side in ("gpu", "host")]
    assert migrated == [1 << 26, 1 << 12]


def test_an_async_copy_gets_its_true_duration(process, tmp_path):
    pinned = {"destination": Memory.PINNED, "synchronous": False}
    process.activity(
        process.copy(1 * MS, size=1 << 26, ends=5 * MS, site=20, **pinned), 2 * MS, 5 * MS
    )
    process.sync_stream(2 * MS, 5 * MS + OWN, site=WAIT)
    wait = stall_at(harness.report(process.write(tmp_path)), WAIT)
    assert cause_of(wait, "copy")["copies"]["own_ns"] == exactly(3 * MS)


# More than the analysis holds before it blames calls early, to make room.
MANY_ACTIVITIES = 600_000


@pytest.mark.slow
def test_making_room_loses_no_activity_that_is_still_to_come(tmp_path):
    job = traced_job.TracedJob()
    nodes = 1000
    for _ in range(MANY_ACTIVITIES // nodes):
        job.replay(nodes)
    job.wait()
    for _ in range(100):
        job.replay(1)
    job.wait()
    result = harness.report(job.process.write(tmp_path))
    assert harness.cause_ns(result["stalls"], "graph") < MS
    waited_ns = stall_at(result, traced_job.WAIT_LINE)["total_ns"]
    assert harness.cause_ns(result["stalls"], "kernel") == pytest.approx(waited_ns, abs=MS)
    (device,) = result["processes"][0]["devices"]
    assert device["busy_ns"] == exactly(job.activities * traced_job.NODE_NS)


@pytest.mark.slow
def test_making_room_loses_no_migration(tmp_path):
    job = traced_job.TracedJob()
    each = 5000
    for _ in range(MANY_ACTIVITIES // each):
        job.fault(each)
        job.wait()
    wait = stall_at(harness.report(job.process.write(tmp_path)), traced_job.WAIT_LINE)
    migration_ns = sum(cause.get("migration_ns") or 0 for cause in wait["causes"])
    # The first microsecond of each kernel passes before its wait begins.
    assert migration_ns == exactly(MANY_ACTIVITIES * traced_job.MIGRATION_NS - wait["count"] * US)
