"""The text report from whole recordings: source lines, colour and the flags that add to it."""

import os

import harness
import pytest
from cli_support import on_terminal, one_stall, stallblame
from harness import MS, STALLBLAME, US
from synthetic import Frame, Process


def text_of(*arguments, **options):
    done = stallblame("report", *arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def recorded_at(folder, file, launch_file=None):
    launch_site = Frame(str(launch_file or file), 1)
    return one_stall(site=Frame(str(file), 2), launch_site=launch_site).write(folder / "rec")


def test_shows_both_source_lines_safely(tmp_path):
    (source := tmp_path / "a.py").write_bytes(b"\tlaunch()\r\n  x = '\033[2J" + b"y" * 500)
    verdict, *lines = text_of(recorded_at(tmp_path, source)).splitlines()
    assert "at a.py:2 waited 48.0 ms for kernel slow, launched at a.py:1." in verdict
    assert "1 | launch()" in [line.strip() for line in lines]
    assert any("2 | x = '?[2Jyyy" in line and line.endswith("...") for line in lines)
    assert max(map(len, lines)) == 100


def test_a_pipe_is_no_source(tmp_path):
    os.mkfifo(source := tmp_path / "a.py")
    assert " | " not in text_of(recorded_at(tmp_path, source), timeout=20)


@pytest.mark.parametrize(
    ("settings", "coloured"),
    [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour(tmp_path, settings, coloured):
    env = harness.environment(**{"TERM": "xterm", "NO_COLOR": ""} | settings)
    recording = one_stall().write(tmp_path)
    with on_terminal(STALLBLAME, "report", recording, env=env) as terminal:
        assert "kernel slow" in terminal.read()
        assert ("\033[" in terminal.seen) == coloured
    assert "\033" not in text_of(recording, env=env)


@pytest.fixture
def busy(tmp_path):
    """Forty lines that each wait three times, for a kernel of their own."""
    process = Process()
    for step in range(120):
        at, line = step * 20 * MS, step % 40
        done = at + 10 * MS + line * 100 * US
        process.launch(f"k{line}", at=at, ends=done, site=100 + line, range="forward")
        stack = [Frame("/app/a.py", 200 + line, "read"), Frame("/app/a.py", 7, "outermost")]
        process.copy(at=at + MS, until=done + 6 * US, site=stack, range="log")
    return process.write(tmp_path)


def test_default_fits_a_screen_and_all_shows_the_rest(busy):
    lines = text_of(busy).splitlines()
    assert len(lines) <= 24
    assert lines[-1].startswith("Left out:")
    everything = text_of("--all", busy)
    assert all(f"kernel k{line}<<<1024, 256>>>" in everything for line in range(40))
    assert "p99" in everything
    assert "Left out" not in everything


@pytest.mark.parametrize(
    ("flags", "addition"),
    [
        (["--threads"], "the main thread, 240 calls"),
        (["--stacks"], "* outermost"),
        (["--group-by", "range"], "log, 120 calls"),
        (["--group-by", "range"], "forward: kernel k39"),
    ],
)
def test_flags_add_to_the_report(busy, flags, addition):
    assert addition in text_of(*flags, busy)
    assert addition not in text_of(busy)
