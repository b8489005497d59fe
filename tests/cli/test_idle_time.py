"""The account and the GPU's idle time in text, exports, diff, check and top."""

import json
import re

import exported
import harness
import pytest
from cli_support import assert_refused, one_stall, stallblame
from harness import MS
from starved_program import STEPS, hung, training
from synthetic import Frame


def output_of(*words):
    done = stallblame(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def saved(path, result):
    path.write_text(json.dumps(result))
    return path


@pytest.fixture(scope="module")
def starved(tmp_path_factory):
    return training().write(tmp_path_factory.mktemp("starved"))


def idle_line(line, ns, kind="compute", holder=None, **fields):
    causes = [{"kind": kind, "ns": ns, "site": holder and {"file": "/app/a.py", "line": holder}}]
    return {"site": {"file": "/app/a.py", "line": line}, "total_ns": ns, "causes": causes} | fields


def test_the_account_follows_the_verdict_and_an_activity_is_one_entry(tmp_path):
    (script := tmp_path / "train.py").write_text("\n" * 40 + "for batch in loader:\n")
    text = output_of("report", training(script=script).write(tmp_path / "rec"))
    assert re.fullmatch(
        r"Of the run's 33\d ms: 110 ms GPU at work, 220 ms GPU idle\.", text.splitlines()[3]
    )
    assert text.splitlines()[2] == "11 steps of 32.0 ms. Each begins at train.py:50."
    assert text.count("GPU idle: data loading at train.py:41") == 1
    assert "41 | for batch in loader:" in text
    assert "computing in Tiles.__getitem__ at data.py:18" in text
    assert "waiting for I/O in Tiles.__getitem__ at data.py:17" in text
    entries = ["GPU idle: data loading", "GPU idle: sleeping", "cuStreamSynchronize at"]
    assert sorted(entries, key=text.rindex) == entries


def test_stacks_show_the_way_to_an_idle_line(starved):
    assert ". _BaseDataLoaderIter.__next__() at" in output_of("report", "--stacks", starved)
    assert ". _BaseDataLoaderIter" not in output_of("report", starved)


def test_a_recording_without_samples_gains_only_the_account(tmp_path):
    process = one_stall(version=1)
    process.launch("late", at=80 * MS, ends=90 * MS)
    folder = process.write(tmp_path)
    text = output_of("report", "--all", folder)
    assert "ms GPU idle" in text
    assert text.count("GPU idle") == 1
    assert_refused(stallblame("report", "--format=folded", "--fold-by=idle", folder), "no samples")
    assert stallblame("check", "--idle-budget=1ms", folder).stdout.startswith("(run):0: the GPU")
    (allowed := tmp_path / "allowed.txt").write_text("a.py:41\n")
    assert_refused(
        stallblame("check", "--idle-budget=1s", "--allow", allowed, folder), "no samples"
    )


def test_the_holder_and_the_calls_around_unseen_time_are_named(starved, tmp_path):
    result = harness.report(starved) | {"steps": None}
    result["idle_by_line"] = [
        idle_line(7, 100 * MS, "gil", holder=90),
        idle_line(55, 90 * MS, after={"file": "/app/a.py", "line": 10}),
    ]
    text = output_of("report", saved(tmp_path / "a.json", result))
    assert "waiting for the GIL, held at a.py:90" in text
    assert "computing between the call at a.py:10 and the call at a.py:55" in text


def test_many_idle_lines_fit_a_screen_and_the_rest_is_counted(starved, tmp_path):
    result = harness.report(starved) | {"steps": None}
    result["idle_by_line"] = [idle_line(100 + n, (60 - n) * MS) for n in range(40)]
    report = saved(tmp_path / "a.json", result)
    text = output_of("report", report)
    shown = [int(n) for n in re.findall(r"GPU idle: computing at a.py:1(\d\d)", text)]
    assert len(text.splitlines()) <= 24
    assert shown and shown == list(range(len(shown)))
    rest_s = sum(60 - n for n in range(len(shown), 40)) / 1000
    assert f"{40 - len(shown)} idle lines ({rest_s:.2f} s)" in text
    assert output_of("report", "--all", report).count("GPU idle: computing") == 40


def test_a_hang_outside_cuda_opens_the_report_and_is_shown_everywhere(starved, tmp_path):
    folder = hung().write(tmp_path, end=None)
    first = output_of("report", folder).splitlines()[0]
    assert first == harness.report(folder)["verdict"]["text"]
    assert first.endswith("at a.py:70.")
    view = output_of("top", folder)
    assert "the main thread outside CUDA at a.py:70" in view
    assert "GPU idle: data loading at a.py:41" in view
    assert "220 ms GPU idle" in view
    assert "But B was still outside CUDA at a.py:70" in output_of("diff", starved, folder)
    (last,) = (piece for piece in exported.trace(folder) if piece.args.get("unfinished"))
    assert (last.args["kind"], last.args["site"]) == ("lock", "/app/a.py:70")


def test_exports_add_up_to_the_account_and_keep_idle_time_apart(starved):
    result = harness.report(starved)
    idle_ns = result["processes"][0]["account"]["gpu_idle_ns"]
    slices = [piece for piece in exported.trace(starved) if piece.category == "idle"]
    assert {piece.track for piece in slices} == {"GPU idle, waiting for python (tid 100)"}
    assert sum(piece.end - piece.start for piece in slices) == idle_ns
    assert "data loading, computing at data.py:18" in {piece.name for piece in slices}

    stacks = exported.folded("--fold-by", "idle", starved)
    assert sum(stacks.values()) == idle_ns
    assert all(stack[-1].endswith(" [idle]") for stack in stacks)
    assert stacks["main (/app/a.py:45)", "sleep [idle]"] == pytest.approx(STEPS * 2 * MS, rel=0.1)
    assert sum(exported.folded(starved).values()) == sum(s["total_ns"] for s in result["stalls"])


def test_the_longest_gaps_are_kept_in_few_stretches(tmp_path):
    process = one_stall()
    at = 51 * MS
    for length in (10, 200, 30, 20, 60, 40, 50):
        for ms in range(length):
            process.sample(at + ms * MS + MS // 2, site=Frame("/app/a.py", 100 + ms))
        at += length * MS
        process.launch("next", at=at, ends=at + MS)
        at += MS
    gaps = harness.report(process.write(tmp_path))["longest_gaps"]
    assert [round(gap["ns"] / MS) for gap in gaps] == [200, 60, 50, 40, 30]
    stretches = gaps[0]["stretches"]
    assert len(stretches) == 32 and any(each["mixed"] for each in stretches)
    assert sum(each["ns"] for each in stretches) == gaps[0]["ns"]


def test_joined_stretches_bear_the_name_of_most_of_their_time(tmp_path):
    process = one_stall()
    for at in range(51 * MS, 651 * MS, 3 * MS):
        process.sample(at, at + MS, site=7)
        process.sample(at + MS, at + 3 * MS, site=8)
    process.launch("next", at=651 * MS, ends=652 * MS)
    stretches = harness.report(process.write(tmp_path))["longest_gaps"][0]["stretches"]
    assert {each["site"]["line"] for each in stretches if each["ns"] > 9 * MS} == {8}


def diff_of(before, after):
    return json.loads(output_of("diff", "--format=json", before, after))


def test_a_faster_host_that_now_waits_for_the_gpu_is_no_regression(tmp_path):
    slow = training(load=15 * MS).write(tmp_path / "slow")
    fast = training(load=0, shift=3).write(tmp_path / "fast")
    diff = diff_of(slow, fast)
    assert diff["after"]["stalled_ns"] > diff["before"]["stalled_ns"] + 90 * MS
    assert (diff["verdict"], diff["idle"]["verdict"]) == ("moved", "shrank")
    assert {change["change"] for change in diff["changes"]} <= {"moved", "same"}
    first = output_of("diff", slow, fast).splitlines()[0]
    assert first.startswith("The GPU's idle time shrank")
    assert "data loading at a.py:41 is gone" in first
    back = diff_of(fast, slow)
    assert (back["verdict"], back["idle"]["verdict"]) == ("moved", "grew")

    heavier = training(load=0, work=20 * MS).write(tmp_path / "heavier")
    assert diff_of(slow, heavier)["verdict"] == "grew"


def test_idle_lines_are_matched_across_an_edit(starved, tmp_path):
    edited = training(load=60 * MS, shift=4).write(tmp_path)
    changes = [
        (each["change"], each["before"]["site"]["line"], each["after"]["site"]["line"])
        for each in diff_of(starved, edited)["idle"]["changes"]
        if (each["after"] or each["before"])["ns"] > 5 * MS
    ]
    assert changes == [("grew", 41, 45), ("same", 45, 49)]
    assert "GPU idle: data loading at a.py:45 (was line 41)" in output_of("diff", starved, edited)
    assert diff_of(starved, one_stall().write(tmp_path / "unsampled"))["idle"] is None


@pytest.mark.parametrize(
    ("limit", "allowed", "line"),
    [
        ("70%", "", None),
        ("60%", "", 41),
        ("230ms", "", None),
        ("210ms", "", 41),
        ("30ms", "a.py:41", None),
        ("10ms", "a.py:41", 45),
        ("130ms", "data.py:18", None),
        ("30ms", "a.py:41 budget", 41),
    ],
)
def test_the_budget_for_idle_time(starved, tmp_path, limit, allowed, line):
    (tmp_path / "allowed").write_text(allowed)
    done = stallblame("check", "--idle-budget", limit, "--allow", tmp_path / "allowed", starved)
    assert done.returncode == bool(line), done.stderr
    found = re.findall(r"^/app/a.py:(\d+): the GPU was idle .* \[idle-budget\]$", done.stdout, re.M)
    assert found == ([str(line)] if line else [])


def test_the_budget_keeps_to_a_range_or_says_that_it_cannot(tmp_path):
    process = training(nvtx="train")
    process.sample(400 * MS, 900 * MS, every=50 * MS, site=80)
    process.launch("evaluate", at=900 * MS, ends=901 * MS)
    folder = process.write(tmp_path / "rec")
    check = "check", "--idle-budget=300ms"
    assert stallblame(*check, folder).returncode == 1
    assert stallblame(*check, "--range=train", folder).returncode == 0
    ranged = saved(tmp_path / "ranged.json", harness.report("--range=train", folder))
    assert stallblame(*check, "--range=train", ranged).returncode == 0
    whole = harness.report(folder)
    assert_refused(stallblame(*check, "--range=train", saved(tmp_path / "a.json", whole)), "cannot")
    del whole["processes"][0]["account"]
    assert_refused(stallblame(*check, saved(tmp_path / "b.json", whole)), "cannot")
