"""A recording shares its folder with the user's files, whatever their names."""

import harness
import pytest
from cli_support import assert_refused, stallblame
from harmless import QUICK, TRIAL, preloaded, succeed

THEIRS = {
    "symbols.json": '{"version":1,"modules":[{"name":"AAPL"}]}',
    "symbols.json.gz": "tickers",
    "summary.json": '{"accuracy": 0.9}',
    "report.txt": "my results",
    "gpu-processes.txt": "pid, used_memory",
}
SOURCE = "tests/fixtures/harmless/results.c"


@pytest.fixture
def folder(tmp_path):
    for name, text in THEIRS.items():
        (tmp_path / name).write_text(text)
    yield tmp_path
    assert {name: (tmp_path / name).read_text() for name in THEIRS} == THEIRS


@pytest.mark.parametrize("launcher", ["run", "preload"])
def test_ours_take_other_names(folder, launcher):
    run = [harness.STALLBLAME, "run", "-o", folder] if launcher == "run" else []
    env = harness.environment(**QUICK) if run else preloaded(folder, STALLBLAME_REPORT=1)
    printed = succeed(*run, TRIAL, "one_stall", env=env).stderr
    assert harness.stalls_at(
        harness.report(folder), SOURCE, harness.line_of(SOURCE, "// the stall")
    )
    assert (folder / "stallblame-report.txt").read_text() == printed
    assert {path.name for path in folder.glob("stallblame-*")} == {
        "stallblame-report.txt",
        "stallblame-symbols.json.gz",
    }
    saved = folder / "stallblame-symbols.json.gz"
    assert_refused(stallblame("report", "-o", saved, folder), "recording")


def test_a_link_is_not_written_through_or_replaced(folder):
    (inner := folder / "inner").mkdir()
    for name in THEIRS:
        (inner / name).symlink_to(folder / name)
    harness.record(inner, TRIAL, "one_stall", env=QUICK)
    assert all((inner / name).is_symlink() for name in THEIRS)


def test_a_report_that_the_user_has_edited_is_theirs(tmp_path):
    env = preloaded(tmp_path, STALLBLAME_REPORT=1)
    succeed(TRIAL, "steady", 1, env=env)
    edited = (tmp_path / "report.txt").read_text() + "my notes"
    (tmp_path / "report.txt").write_text(edited)
    succeed(TRIAL, "steady", 2, env=env)
    assert (tmp_path / "report.txt").read_text() == edited
