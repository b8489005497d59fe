"""stallblame diff"""

import json
import re

import harness
import pytest
from edited_program import Version
from harness import MS, STALLBLAME, US
from synthetic import Memory, Process


def about(ns):
    return pytest.approx(ns, abs=50 * US)


@pytest.fixture
def diff(tmp_path):
    """Gives the JSON, with the text added. Checks that a report diffs as its folder does."""

    def run(before, after, *flags):
        reports = before.save(tmp_path / "a.json"), after.save(tmp_path / "b.json")
        folders = [report.with_suffix(".rec") for report in reports]
        outputs = [
            harness.execute(STALLBLAME, "diff", *flags, *words)
            for words in (folders, reports, ["--format", "json", reports[0], folders[1]])
        ]
        assert [done.returncode for done in outputs] == [0, 0, 0], outputs
        # A report that was saved without the range cannot tell how long that lasted.
        length = r"(The run went|A:|B:) .*\n" if "--range" in flags else "^$"
        assert re.sub(length, "", outputs[0].stdout).split() == outputs[1].stdout.split()
        return json.loads(outputs[2].stdout) | {"text": outputs[0].stdout}

    return run


def line(entry):
    return entry and entry["site"]["line"]


def notable(result):
    changes = (change for change in result["changes"] if change["change"] != "same")
    return {(line(c["before"]), line(c["after"])): c["change"] for c in changes}


def pairs(result):
    return {(line(change["before"]), line(change["after"])) for change in result["changes"]}


def step(kernel_ns=100 * MS, shift=0, **options):
    return Version(**options).launch(10 + shift, "k", kernel_ns).copy(11 + shift)


def test_what_grew_shrank_came_and_went(diff):
    before = step().launch(20, "m", 80 * MS).sync(21).inside("old").launch(30, "o", 9 * MS).sync(31)
    after = step(300 * MS, shift=3).launch(25, "m", 20 * MS).sync(26)
    result = diff(before, after.inside("new").launch(40, "n", 30 * MS).sync(41))
    expected = {(11, 14): "grew", (21, 26): "shrank", (31, None): "went", (None, 41): "came"}
    assert notable(result) == expected
    assert [c["net_ns"] for c in result["changes"][:4]] == [
        about(ns * MS) for ns in (200, -60, 30, -9)
    ]
    assert result["changes"][0]["cause"]["name"] == "k"
    assert result["text"].startswith(
        "Stalled time grew from 189 ms to 350 ms: cuMemcpyDtoH at a.py:14 grew by 200 ms.\n"
    )


@pytest.mark.parametrize("kernel_ns", [97 * MS, 100 * MS, 103 * MS])
def test_a_sync_before_the_copy_only_moves_the_wait(diff, kernel_ns):
    result = diff(step(), Version().launch(10, "k", kernel_ns).sync(11).copy(12))
    assert result["verdict"] == "moved"
    assert notable(result) == {(11, 12): "moved", (None, 11): "moved"}
    (move,) = result["moves"]
    assert (move["cause"]["name"], move["ns"]) == ("k", about(min(kernel_ns, 100 * MS)))
    assert "only moved to cuStreamSynchronize at a.py:11" in result["text"].splitlines()[0]
    assert not re.search("shrank|grew|came", result["text"])


def test_a_wait_that_moved_and_shrank_gains_only_the_difference(diff):
    result = diff(step(), Version().launch(10, "k", 30 * MS).sync(11).copy(12))
    assert result["verdict"] == "shrank"
    assert (result["changes"][0]["net_ns"], result["moves"][0]["ns"]) == (
        about(-70 * MS),
        about(30 * MS),
    )


def test_a_wait_for_another_kernel_is_no_move(diff):
    result = diff(step(), Version().launch(10, "other", 100 * MS).sync(11).copy(12))
    assert not result["moves"]
    assert notable(result) == {(11, 12): "shrank", (None, 11): "came"}


def test_a_copy_made_asynchronous_and_then_awaited_moved(diff):
    copy = {"size": 64 << 20, "destination": Memory.PINNED}
    after = Version()
    after.busy_until = after.now + 20 * MS
    after.process.copy(after.now, synchronous=False, ends=after.busy_until, site=5, **copy)
    result = diff(Version().copy(5, own=20 * MS, **copy), after.compute(10 * US).sync(6))
    assert result["verdict"] == "moved"


def test_noise_and_start_up_are_no_change(diff):
    before = step(100 * MS, startup=200 * MS).launch(20, "k", 100 * MS).sync(21)
    after = step(103 * MS, startup=900 * MS).launch(20, "k", 97 * MS).sync(21).copy(30)
    result = diff(before, after)
    assert (result["verdict"], notable(result), result["moves"]) == ("same", {}, [])
    assert result["after"]["startup_ns"] == 900 * MS
    assert "no call changed" in result["text"]
    assert "from 200 ms to 900 ms" in result["text"]


def test_a_new_call_on_an_old_call_s_line_is_told_by_its_kernel(diff):
    after = Version().launch(10, "new", 100 * MS).copy(11).launch(12, "k", 100 * MS).copy(13)
    assert notable(diff(step(), after)) == {(None, 11): "came"}


def test_calls_that_changed_places_keep_their_partners(diff):
    before = Version().launch(10, "k", 50 * MS).sync(11).launch(12, "m", 9 * MS).sync(13)
    after = Version().launch(10, "m", 9 * MS).sync(11).launch(12, "k", 50 * MS).sync(13)
    result = diff(before, after)
    assert {(11, 13), (13, 11)} <= pairs(result)
    assert not notable(result)


def test_files_of_one_name_in_another_checkout_are_kept_apart(diff):
    def version(root, *lines):
        program = Version().inside(file=f"{root}/net/util.py").sync(lines[0])
        return program.inside(file=f"{root}/data/util.py").sync(lines[1])

    assert pairs(diff(version("/ci/1", 5, 9), version("/home/me/x", 9, 5))) == {(5, 9), (9, 5)}


@pytest.mark.parametrize(("function", "file"), [("renamed", None), ("main", "/app/b.py")])
def test_a_renamed_function_or_file_is_followed(diff, function, file):
    after = Version().inside(function, file).launch(50, "k", 100 * MS).copy(51)
    assert (11, 51) in pairs(diff(step(), after))


def test_source_text_decides_between_calls_that_are_otherwise_alike(diff, tmp_path):
    for checkout, text in ("one", "wait(a)\n"), ("two", "wait(b)\n  wait(a)\n"):
        (tmp_path / checkout).mkdir()
        (tmp_path / checkout / "x.py").write_text(text)
    before, after = Version(tmp_path / "one/x.py"), Version(tmp_path / "two/x.py")
    assert pairs(diff(before.sync(1), after.sync(1).sync(2))) == {(1, 2), (None, 1)}


def test_a_range_applies_to_both(diff):
    def version(outside_ns):
        return step(outside_ns).inside(nvtx="epoch/step").launch(20, "m", 9 * MS).sync(21)

    result = diff(version(50 * MS), version(500 * MS), "--range", "step")
    assert (result["verdict"], pairs(result)) == ("same", {(20, 20), (21, 21)})
    assert "The run went from 9.02 ms to 9.02 ms.\n" in result["text"]
    assert result["before"]["run_ns"] == 0


def test_a_run_that_hung_does_not_pass_for_a_gain(tmp_path):
    hung = Process()
    hung.launch("k", MS, site=10)
    hung.copy(2 * MS, None, site=11)
    hung.heartbeat(902 * MS)
    runs = step().write(tmp_path / "a"), hung.write(tmp_path / "b", end=None)
    verdict = harness.execute(STALLBLAME, "diff", *runs).stdout.splitlines()[0]
    assert "But B was still in cuMemcpyDtoH at a.py:11 after 900 ms" in verdict
    result = json.loads(harness.execute(STALLBLAME, "diff", "--format", "json", *runs).stdout)
    assert result["before"]["unreturned"] is None
    wait = result["after"]["unreturned"]
    assert (wait["site"]["line"], wait["for_ns"]) == (11, 900 * MS)


def test_many_changes_fit_a_screen_and_all_shows_the_rest(diff, tmp_path):
    before, after = Version(), Version()
    for n in range(1, 41):
        before.launch(2 * n, f"k{n}", n * MS).sync(2 * n + 1)
        after.launch(2 * n, f"k{n}", 3 * n * MS).sync(2 * n + 1)
    text = diff(before, after)["text"]
    assert len(text.splitlines()) <= 24
    assert "a.py:81" in text
    assert "more not shown" in text
    whole = harness.execute(STALLBLAME, "diff", "--all", tmp_path / "a.rec", tmp_path / "b.rec")
    assert whole.stdout.count("\n  grew ") == 40


def test_an_incomplete_run_is_no_silent_gain(tmp_path):
    runs = step().write(tmp_path / "a"), step(MS).write(tmp_path / "b", end=None)
    assert "warning: B is incomplete" in harness.execute(STALLBLAME, "diff", *runs).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.rec"], "needs two runs"),
        (["a.rec", "missing"], "missing"),
        (["--format", "html", "a.rec", "a.rec"], "text or json"),
        (["--range", "nope", "a.json", "a.rec"], "nothing to compare"),
        (["--last", "1s", "a.json", "a.json"], "--last needs a recording"),
    ],
)
def test_bad_usage(tmp_path, words, message):
    step().save(tmp_path / "a.json")
    done = harness.execute(STALLBLAME, "diff", *words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_new_sync_is_not_blamed_for_a_kernel_that_grew(diff):
    short, long = step(100 * MS), Version().launch(10, "k", 300 * MS).sync(11).copy(12)
    headline = diff(short, long)["text"].splitlines()[0]
    assert "the wait for kernel k grew by 200 ms, and moved to " in headline


def test_a_sync_that_went_gets_no_credit_for_a_kernel_that_shrank(diff):
    short, long = step(100 * MS), Version().launch(10, "k", 300 * MS).sync(11).copy(12)
    headline = diff(long, short)["text"].splitlines()[0]
    assert "the wait for kernel k shrank by 200 ms, and moved from " in headline


def test_one_of_many_kernels_is_not_given_the_change_of_all(diff):
    def version(kernel_ns):
        made = Version()
        for line, name in enumerate("abcd", 1):
            made.launch(line, name, kernel_ns)
        return made

    text = diff(version(100 * MS).sync(11).copy(12), version(25 * MS).copy(12))["text"]
    assert "is gone, which saves 300 ms beyond the waits that only moved" in text.splitlines()[0]


def test_a_sync_that_went_saves_no_more_than_all_stalls_shrank(diff):
    def version(kernel_ns, later_ns):
        made = Version().launch(1, "e", later_ns).sync(2)
        for line, name in enumerate("abcd", 3):
            made.launch(line, name, kernel_ns)
        return made

    before, after = version(100 * MS, 10 * MS).sync(11), version(25 * MS, 160 * MS)
    text = diff(before.copy(12), after.copy(12))["text"]
    assert "a.py:11 is gone, but part of its wait only moved." in text.splitlines()[0]
