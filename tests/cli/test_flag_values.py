"""Times, sizes, shares, words and switches, as people type them."""

import json
import shlex

import harness
import pytest
from cli_program import COMMAND
from cli_support import assert_refused, one_stall, stallblame
from harmless import TRIAL, notes, preloaded, succeed
from harness import MS
from synthetic import Process

MINUTE = 60_000 * MS


@pytest.fixture(scope="module")
def two_hours(tmp_path_factory):
    process = Process()
    process.sync_context(at=MS, site=1)
    process.sync_context(at=120 * MINUTE, site=2)
    return process.write(tmp_path_factory.mktemp("long"))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return one_stall().write(tmp_path_factory.mktemp("short"))


@pytest.mark.parametrize(
    ("typed", "ns"),
    [
        ("1min", MINUTE),
        ("'90 sec'", 90_000 * MS),
        ("90 Seconds", 90_000 * MS),
        ("1.5H", 90 * MINUTE),
        ("1,5h", 90 * MINUTE),
        ("1h30m", 90 * MINUTE),
        ("1 hour 30 mins", 90 * MINUTE),
        ("1:30:00", 90 * MINUTE),
        ("'2,500,000\u00a0\u00b5s\r'", 2500 * MS),
    ],
)
def test_times(two_hours, typed, ns):
    (process,) = harness.report(two_hours, "--to", *shlex.split(typed))["processes"]
    assert process["covered_ns"] == ns


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("report --last 1:30", "hours and minutes, or minutes and seconds"),
        ("report --last 1,500ms", "decimals or thousands"),
        ("report --last 1h30", "with its unit"),
        ("report --last 30m1h", "with its unit"),
        ("check --budget 0.1", "such as 10%"),
        ("check --budget 1,500%", "decimals or thousands"),
        ("run --max-size 1,500GB", "decimals or thousands"),
        ("run --hang-after 1:30", "hours and minutes"),
    ],
)
def test_what_could_mean_two_things_is_refused(words, cause, tmp_path):
    assert_refused(stallblame(*words.split(), "true", cwd=tmp_path), cause)


@pytest.mark.parametrize("typed", ["1.5 MiB", "'1.5 mib'", "1,5Mi", "'1,572,864 bytes'"])
def test_sizes(typed, tmp_path):
    run = stallblame("run", "--max-size", *shlex.split(typed), "env", cwd=tmp_path)
    (size,) = (line[20:] for line in run.stdout.splitlines() if "STALLBLAME_MAX_SIZE=" in line)
    succeed(TRIAL, "steady", 10, env=preloaded(tmp_path, STALLBLAME_MAX_SIZE=size))
    assert "bad-setting" not in notes(harness.report(tmp_path))
    unpacked = preloaded(tmp_path / "b", STALLBLAME_MAX_SIZE=size, STALLBLAME_RETENTION=0)
    succeed(TRIAL, "steady", 5000, env=unpacked)
    assert min((tmp_path / "b").iterdir()).stat().st_size == 1.5 * 2**20 / 16


def test_a_program_named_like_a_unit_is_still_the_program(tmp_path):
    (tmp_path / "m").symlink_to("/bin/echo")
    env = harness.environment(PATH=tmp_path)
    assert stallblame("run", "--hang-after", 5, "m", "ran", env=env, cwd=tmp_path).stdout == "ran\n"
    assert stallblame("run", "--hang-after", 5, "min", "m", env=env, cwd=tmp_path).stdout == "\n"


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("--budget 50 %", 1),
        ("--budget '99,9 percent'", 0),
        ("--max-stall 40 ms", 1),
        ("--max-stall 1 s", 0),
        ("--forbid row_copies, Hidden_Wait", 1),
        ("--forbid 'row-copies; zero-copy'", 0),
    ],
)
def test_shares_and_rules(recording, typed, code):
    assert stallblame("check", *shlex.split(typed), recording).returncode == code


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("report --format HTML", "report --format html"),
        ("report --format TXT --group-by Kernels", "report --group-by kernel"),
        ("report --format Folded --fold-by LAUNCH", "report --format folded --fold-by launch"),
        ("report --source Marks", "report --source marks"),
        ("diff . --format JSON", "diff . --format json"),
    ],
)
def test_words(recording, typed, clean):
    one, other = (stallblame(*words.split(), ".", cwd=recording) for words in (typed, clean))
    assert one.stdout == other.stdout != ""


@pytest.mark.parametrize(
    ("name", "format_name"),
    [
        ("r.html", "html"),
        ("v1.2.HTM", "html"),
        ("r.json", "json"),
        ("r.trace.json", "perfetto"),
        ("r.pftrace", "perfetto"),
        ("r.folded", "folded"),
        ("r.html.log", "text"),
    ],
)
def test_the_suffix_picks_the_format(recording, tmp_path, name, format_name):
    assert stallblame("report", "-o", tmp_path / name, recording).returncode == 0
    wanted = stallblame("report", "--format", format_name, recording).stdout
    assert (tmp_path / name).read_text() == wanted


def test_a_format_that_is_named_wins_over_the_suffix(recording, tmp_path):
    stallblame("report", "--format", "json", "-o", tmp_path / "r.html", recording)
    assert json.loads((tmp_path / "r.html").read_text())["schema"] == 1


@pytest.mark.parametrize(("typed", "is_on"), [("no", False), ('"False"\r', False), ("ON", True)])
def test_switches(tmp_path, typed, is_on):
    settings = {"STALLBLAME_REPORT": typed, "STALLBLAME_CUPTI": typed}
    env = preloaded(tmp_path, **settings, STALLBLAME_CUPTI_LIBRARY="/missing")
    assert bool(succeed(TRIAL, "steady", 1, env=env).stderr) == is_on
    assert ("cupti-unavailable" in notes(harness.report(tmp_path))) == is_on


def test_a_switch_that_is_neither_is_named(tmp_path):
    env = preloaded(tmp_path, STALLBLAME_REPORT="maybe")
    succeed(TRIAL, "steady", 1, env=env)
    assert "STALLBLAME_REPORT is not 1 or 0" in notes(harness.report(tmp_path))["bad-setting"]
    env = harness.environment(STALLBLAME_CUPTI="maybe")
    assert_refused(stallblame("run", *COMMAND, env=env, cwd=tmp_path), "STALLBLAME_CUPTI needs")


def test_an_allow_list_may_have_a_logs_colours(recording, tmp_path):
    (tmp_path / "allowed").write_text("\033[1;31m\033[Ka.py\033[m:11\033[0m\n")
    flags = "--max-stall", "1ms", "--allow", tmp_path / "allowed"
    assert stallblame("check", *flags, recording).returncode == 0
