"""NVTX ranges, from the program's calls to every kind of report."""

import json
import random
import shlex
from collections import Counter

import harness
import pytest
from cli_support import assert_refused, stallblame
from exported import export, trace
from harness import MS, US
from retention import TINY_SEGMENT_BYTES, feed, unordered
from synthetic import Process
from synthetic.reading import note_ids

PROGRAM = harness.BUILD / "tests/fixtures/programs/nvtx_script"
SYNC = "cuCtxSynchronize"
STEPS = 60


def play(folder, script):
    """Records nvtx_script, whose source explains the words."""
    return harness.record(folder, PROGRAM, *shlex.split(script), env={"SIMCUDA_COSTS": 0})


def counts_by_range(result, call=SYNC):
    counts = Counter()
    for stall in result["stalls"]:
        if stall["call"] == call:
            counts.update({each["name"]: each["count"] for each in stall["ranges"]})
    return counts


def selected(folder, wanted, *flags):
    """How many synchronizations --range leaves."""
    return counts_by_range(harness.report("--range", wanted, *flags, folder)).total()


def drawn(*arguments):
    return [piece for piece in trace(*arguments) if piece.category == "range"]


def save(folder, path, *flags):
    path.write_text(export("json", *flags, folder))
    return path


def test_an_inner_started_range_does_not_hide_a_stall_from_check(tmp_path):
    run = play(tmp_path / "rec", "init start=outer launch=k start=inner long=k sync end=1 end=0")
    assert counts_by_range(run.json) == {"outer/inner": 1}
    assert "in range outer/inner" in run.text
    assert "outer/inner" in export("html", run.folder).replace("\\/", "/")
    assert [piece.name for piece in drawn(run.folder)] == ["outer", "inner"]
    for source in run.folder, save(run.folder, tmp_path / "saved.json"):
        done = stallblame("check", "--range", "outer", "--max-stall", "1ns", source)
        assert done.returncode == 1
        assert SYNC in done.stdout


def test_started_ranges_overlap_and_enclose_other_threads(tmp_path):
    run = play(tmp_path, "init start=a sync start=b thread sync end=0 done sync sync end=1 sync")
    assert counts_by_range(run.json) == {"a": 1, "a/b": 1, "b": 2}
    assert [selected(tmp_path, name) for name in ("a", "b", "a/b", "b/a")] == [2, 3, 1, 0]
    a, b = drawn(tmp_path)
    assert a.start < b.start < a.end < b.end
    assert a.track != b.track


def test_the_oldest_of_many_started_ranges_stays_open(tmp_path):
    play(tmp_path, "init start=first repeat=500 'start=request {}' done sync end=0 sync")
    assert [selected(tmp_path, name) for name in ("first", "request 0", "request 499")] == [1, 2, 2]


def test_ranges_go_on_after_many_that_were_never_popped(tmp_path):
    run = play(tmp_path, "init push=all repeat=1000 push=leak done push=late sync pop sync")
    assert counts_by_range(run.json) == {"all/leak/late": 1, "all/leak": 1}
    assert [selected(tmp_path, name) for name in ("all", "late", "all/late")] == [2, 1, 1]


@pytest.mark.parametrize("form", ["ascii", "wide", "registered"])
def test_ranges_go_on_after_many_names(tmp_path, form):
    run = play(tmp_path, f"init as={form} repeat=40000 'push=n {{}}' pop done push=später sync pop")
    assert counts_by_range(run.json) == {"später": 1}
    assert not note_ids(run.json, "warning")


def test_each_domain_and_thread_nests_by_itself(tmp_path):
    script = "init push=a domain=lib push=b domain= sync pop sync pop thread push=c sync done"
    run = play(tmp_path, f"{script} domain=NCCL push=d sync")
    assert counts_by_range(run.json) == {"a/b": 1, "b": 2, "c": 1}


def test_a_backward_thread_is_in_the_ranges_of_the_thread_that_it_serves(tmp_path):
    run = play(tmp_path, "init push=step push=backward worker sync push=op sync pop done pop pop")
    assert counts_by_range(run.json) == {"step/backward": 1, "step/backward/op": 1}


def test_ranges_from_before_the_first_call_and_a_fork_are_kept(tmp_path):
    run = play(tmp_path, "start=job push=main push=gone pop fork init sync done")
    assert counts_by_range(run.json) == {"job/main": 1}


def test_a_librarys_fork_handlers_may_use_ranges(tmp_path):
    run = play(tmp_path, "start=job mark_forks fork init sync done")
    assert counts_by_range(run.json) == {"job": 1}


def test_ranges_alone_begin_no_recording(tmp_path):
    stallblame("run", "-o", tmp_path, "--", PROGRAM, "push=a", "sleep=2", "pop")
    assert not list(tmp_path.glob("*.sbr*"))


def add_step(process, number, name="step {}", wait_ns=MS):
    at = (number + 1) * 10 * MS
    process.push(name.format(number), at, at + 9 * MS)
    process.push("forward", at + 10 * US, at + 40 * US)
    process.launch("k", at + 20 * US, ends=at + MS + wait_ns, site=10)
    process.sync_context(at + MS, at + MS + wait_ns + 2 * US, site=11)


def training(steps=STEPS, name="step {}", slow_step=None):
    process = Process()
    process.start("job", MS)
    process.push("train", 2 * MS)
    for number in range(steps):
        add_step(process, number, name, 7 * MS if number == slow_step else MS)
    return process


def test_steps_are_rolled_up_in_every_format(tmp_path):
    folder = training().write(tmp_path)
    result = harness.report(folder)
    assert {each["name"]: each["calls"] for each in result["ranges"]} == {
        "job/train/step *": STEPS,
        "job/train/step */forward": STEPS,
    }
    kernel = result["stalls"][0]["causes"][0]
    assert (kernel["range"], kernel["count"]) == ("job/train/step */forward", STEPS)
    for form in "json", "text", "html":
        report = export(form, "--group-by", "range", folder)
        assert "step *" in report
        assert "step 1" not in report
    steps = [piece for piece in drawn(folder) if piece.name.startswith("step")]
    assert [(piece.name, piece.end - piece.start) for piece in steps] == [
        (f"step {number}", 9 * MS) for number in range(STEPS)
    ]


def test_a_few_numbered_names_stay_apart(tmp_path):
    result = harness.report(training(12, "layer {}").write(tmp_path))
    assert set(counts_by_range(result)) == {f"job/train/layer {n}" for n in range(12)}


@pytest.mark.parametrize(
    ("name", "label"),
    [("ProfilerStep#{}", "ProfilerStep#*"), ("id 0x7f{:04x} in fc1", "id * in fc1")],
)
def test_other_counters_are_rolled_up_too(tmp_path, name, label):
    result = harness.report(training(name=name).write(tmp_path))
    assert counts_by_range(result) == {f"job/train/{label}": STEPS}


def test_each_step_can_be_selected_and_checked(tmp_path):
    folder = training(slow_step=55).write(tmp_path)
    result = harness.report("--range", "step 55", folder)
    assert counts_by_range(result) == {"job/train/step 55": 1}
    assert result["processes"][0]["covered_ns"] == 9 * MS
    wanted = "step 5", "step *", "train/step 5", "step", "step 60", "st**"
    assert [selected(folder, name) for name in wanted] == [1, STEPS, 1, 0, 0, STEPS]
    names = [piece.name for piece in drawn("--range", "step 5", folder)]
    assert names == ["job", "train", "step 5", "forward"]
    for step, code in (54, 0), (55, 1):
        done = stallblame("check", "--range", f"step {step}", "--budget", "5ms", folder)
        assert done.returncode == code


def test_diff_compares_one_step(tmp_path):
    runs = training().write(tmp_path / "a"), training(slow_step=55).write(tmp_path / "b")
    for step, net_ns in (54, 0), (55, 6 * MS):
        done = stallblame("diff", "--format", "json", "--range", f"step {step}", *runs)
        assert sum(change["net_ns"] for change in json.loads(done.stdout)["changes"]) == net_ns


def test_a_saved_report_does_not_pass_for_a_step_that_it_rolled_up(tmp_path):
    folder = training(slow_step=55).write(tmp_path / "rec")
    check = "check", "--budget", "5ms", "--range"
    whole = save(folder, tmp_path / "whole.json")
    assert_refused(stallblame(*check, "step 55", whole), "use its recording")
    assert stallblame(*check, "step *", whole).returncode == 1
    one = save(folder, tmp_path / "one.json", "--range", "step 55")
    assert stallblame(*check, "step 55", one).returncode == 1


def test_a_saved_report_that_hides_part_of_a_range_is_incomplete(tmp_path):
    process = training(slow_step=55)
    process.push("step 55", 5 * MS, 6 * MS)
    process.launch("k", 5 * MS + US, ends=6 * MS, site=12)
    path = save(process.write(tmp_path / "rec"), tmp_path / "saved.json", "--range", "train")
    report = json.loads(path.read_text())
    (launch,) = (stall for stall in report["stalls"] if stall["site"]["line"] == 12)
    launch["ranges"][0]["name"] = "step 55"
    path.write_text(json.dumps(report))
    done = stallblame("check", "--budget", "5ms", "--range", "step 55", path)
    assert done.returncode == 1
    assert "[incomplete]" in done.stdout


def test_ranks_roll_their_names_up_together(tmp_path):
    for rank in range(2):
        process = Process(pid=100 + rank, rank=rank, world_size=2)
        for number in range(rank, STEPS, 2):
            add_step(process, number)
        process.write(tmp_path)
    assert counts_by_range(harness.report(tmp_path)) == {"step *": STEPS}


@pytest.mark.slow
def test_long_steps_keep_their_layers(tmp_path):
    launches = " ".join(f"launch=k{number}" for number in range(60))
    layers = f"repeat=40 'push=layer {{}}' {launches} pop done"
    run = play(tmp_path, f"init repeat=24 'push=step {{}}' {layers} sync pop done")
    expected = {f"step */layer {number}": 24 * 60 for number in range(40)}
    assert counts_by_range(run.json, "cuLaunchKernel") == expected


@pytest.mark.slow
def test_a_step_past_32768_can_be_selected(tmp_path):
    run = play(tmp_path, "init repeat=50000 'push=step {}' launch=k sync pop done")
    assert counts_by_range(run.json) == {"step *": 50_000}
    assert selected(tmp_path, "step 49999") == 1


@pytest.mark.slow
def test_a_step_that_was_never_popped_can_be_selected_among_very_many(tmp_path):
    play(tmp_path, "init push=all repeat=100000 'push=step {}' sync done")
    assert [selected(tmp_path, name) for name in ("all", "step 1000")] == [100_000, 99_000]


@pytest.mark.parametrize("seed", range(4))
def test_random_ranges_select_the_calls_that_lie_in_them(tmp_path, seed):
    chance, process = random.Random(seed), Process()
    threads = process.main, process.thread()
    calls = [(number * MS, chance.choice(threads)) for number in range(1, 200)]
    for at, thread in calls:
        process.sync_context(at, thread=thread)
    ranges = []
    for number in range(1, 40):
        name, thread = chance.choice("wxyz"), chance.choice([*threads, None])
        begin = chance.randrange(200) * MS + (100 + number) * US
        end = begin + chance.randrange(1, 30) * MS
        ranges.append((name, thread, begin, end))
        if thread:
            process.push(name, begin, end, thread=thread, domain=number)
        else:
            process.start(name, begin, end)
    process.write(tmp_path)
    for wanted in "wxyz":
        inside = {
            at
            for at, caller in calls
            for name, thread, begin, end in ranges
            if name == wanted and thread in (None, caller) and begin < at < end
        }
        assert selected(tmp_path, wanted) == len(inside)


def test_ranges_outlast_packing_and_dropped_detail(tmp_path):
    steps = 250
    source = training(steps).write(tmp_path / "source", segment_bytes=TINY_SEGMENT_BYTES)
    run = feed(source, tmp_path / "rec")
    assert not list(run.folder.glob("*.000000.*"))
    assert unordered(run.json) == unordered(harness.report(source))

    last = f"step {steps - 1}"
    kept = selected(run.folder, "step *")
    assert 0 < kept == selected(run.folder, "job") == selected(run.folder, "train") < steps
    assert counts_by_range(harness.report("--range", last, run.folder)) == {f"job/train/{last}": 1}
    assert {"job", "train", last} <= {piece.name for piece in drawn(run.folder)}
    check = "check", "--budget", "1h", "--range"
    assert_refused(stallblame(*check, "step 0", run.folder), "--max-size")
    assert "[incomplete]" in stallblame(*check, "job", run.folder).stdout


def test_a_kernel_keeps_its_range_when_its_launch_is_dropped(tmp_path):
    process, end = training(steps=0), 3000 * MS
    for at in range(10 * MS, end, 5 * MS):
        process.launch("k", at, ends=at + MS, range="step")
    stream = process.stream()
    process.push("prefetch", 3 * MS, 5 * MS)
    process.launch("old", 4 * MS, ends=end + 20 * MS, stream=stream, site=20)
    process.sync_stream(end, end + 20 * MS + 2 * US, stream=stream, site=21)
    source = process.write(tmp_path / "source", segment_bytes=TINY_SEGMENT_BYTES)
    kept = harness.report("--range", "train", feed(source, tmp_path / "rec").folder)
    assert "detail-dropped" in note_ids(kept, "warning")
    (wait,) = (stall for stall in kept["stalls"] if stall["site"]["line"] == 21)
    assert wait["causes"][0]["range"] == "job/train/prefetch"
