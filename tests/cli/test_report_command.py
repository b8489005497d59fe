"""`stallblame report`: its flags, its output file and bad input."""

import json
import os
import re
import resource

import harness
import pytest
from cli_support import assert_refused, one_stall, stallblame
from harness import MS
from synthetic import Frame, Process


@pytest.fixture
def recording(tmp_path):
    return one_stall().write(tmp_path / "rec")


@pytest.mark.parametrize("words", [[], ["run"], ["report"]])
def test_help_has_examples(words):
    done = stallblame(*words, "--help")
    assert done.returncode == 0
    assert "Examples:" in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 100


def test_version():
    assert re.fullmatch(r"stallblame \d+\.\d+\.\d+\n", stallblame("--version").stdout)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "no command"),
        (["frobnicate"], "unknown command 'frobnicate'"),
        (["two\nlines\033[2J"], "'two?lines?[2J'"),
        (["report"], "needs the folder"),
        (["report", "missing"], "No such file"),
        (["report", "."], "holds no recording"),
        (["report", "rec", "."], "holds no recording"),
        (["report", "--format", "xml", "rec"], "unknown format 'xml'"),
        (["report", "--colour", "rec"], "unknown option '--colour'"),
        (["report", "-xy", "rec"], "unknown option '-x'"),
        (["report", "rec", "--last"], "--last needs a value"),
        (["report", "--all=1", "rec"], "--all takes no value"),
        (["report", "--last", "60", "rec"], "not '60'"),
        (["report", "--last", "-1s", "rec"], "not '-1s'"),
        (["report", "--last", "nans", "rec"], "not 'nans'"),
        (["report", "--last", "9999999999h", "rec"], "longer than any"),
        (["report", "--to", "0", "rec"], "leaves nothing"),
        (["report", "--from", "2s", "--to", "1s", "rec"], "earlier than --to"),
        (["report", "--group-by", "colour", "rec"], "line, kernel or range"),
        (["report", "--source", "tea", "rec"], "only marks"),
        (["report", "-o", "missing/out", "rec"], "cannot write missing/out"),
        (["report", "-o", "rec/n1-100-0badcafe.000000.sbr", "rec"], "part of a recording"),
        (["report", "-o", "rec/n1-100-0badcafe.head.zst", "rec"], "part of a recording"),
        (["report", "-o", "rec/summary.json", "rec"], "part of a recording"),
        (["report", "-o", "rec/symbols.json", "rec"], "part of a recording"),
        (["report", "-o", "rec/symbols.json.gz", "rec"], "part of a recording"),
        (["report", "-o", "rec/gpu-processes.txt", "rec"], "part of a recording"),
        (["report", "--fo", "json", "rec"], "did you mean '--format' or '--fold-by'"),
    ],
)
def test_bad_usage(recording, words, cause):
    assert_refused(stallblame(*words, cwd=recording.parent), cause)


def test_a_link_to_a_segment_is_not_written_through(recording):
    (link := recording.parent / "out").symlink_to(next(recording.glob("*.sbr")))
    assert_refused(stallblame("report", "-o", link, recording), "part of a recording")


@pytest.mark.parametrize("name", ["summary.json", "run.sbr.json"])
def test_a_report_may_be_named_much_like_a_recordings_file(recording, name):
    path = recording.parent / name
    assert stallblame("report", "--format", "json", "-o", path, recording).returncode == 0
    assert harness.report(path)["stalls"] == harness.report(recording)["stalls"]


def test_foreign_recording_leaves_the_output_alone(tmp_path):
    (tmp_path / "n1-1-00000000.000000.sbr").write_bytes(b"something else entirely")
    (out := tmp_path / "out").write_text("precious")
    assert_refused(stallblame("report", "-o", out, tmp_path), "n1-1-00000000")
    assert out.read_text() == "precious"


def test_failed_write_leaves_the_output_alone(recording):
    (out := recording.parent / "out").write_text("precious")
    done = stallblame(
        *("report", "--format", "json", "-o", out, recording),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert_refused(done, "cannot write")
    assert out.read_text() == "precious"
    assert sorted(os.listdir(recording.parent)) == ["out", "rec"]


def test_output_goes_through_a_link_and_keeps_its_mode(recording):
    (target := recording.parent / "target").touch(0o640)
    (link := recording.parent / "link").symlink_to(target)
    assert stallblame("report", "-o", link, recording).stdout == ""
    assert target.read_text() == stallblame("report", recording).stdout
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640


def test_output_into_a_pipe(recording):
    os.mkfifo(pipe := recording.parent / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert stallblame("report", "-o", pipe, recording).returncode == 0
        assert "kernel slow" in reader.read()
    assert pipe.is_fifo()


def test_a_folder_named_twice_counts_once(recording):
    (link := recording.parent / "link").symlink_to(recording)
    other = one_stall(pid=200).write(recording.parent / "other")
    result = harness.report(recording, link, other, f"{recording}/")
    assert [process["pid"] for process in result["processes"]] == [100, 200]


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        (["--from", "1.5s"], {2, 3}),
        (["--from", "0", "--to", "1500ms"], {1}),
        (["--from", "1500000us", "--to", "2500000000ns"], {2}),
        (["--last", "0.01m"], {3}),
        (["--last", "1h"], {1, 2, 3}),
        (["--range", "step2"], {2}),
    ],
)
def test_filters(tmp_path, flags, lines):
    process = Process()
    for line in 1, 2, 3:
        process.sync_context(at=line * 1000 * MS, site=line, range=f"step{line}")
    result = harness.report(*flags, process.write(tmp_path))
    assert {stall["site"]["line"] for stall in result["stalls"]} == lines


def test_relative_skip_path_moves_the_site(tmp_path):
    stack = [Frame(f"{tmp_path}/vendor/helper.py", 5), Frame(f"{tmp_path}/main.py", 9)]
    one_stall(site=stack).write(tmp_path)
    for flags, line in ([], 5), (["--skip", "vendor"], 9):
        done = stallblame("report", "--format", "json", *flags, ".", cwd=tmp_path)
        assert json.loads(done.stdout)["stalls"][0]["site"]["line"] == line


@pytest.mark.parametrize("recorded", ["link", "vendor"])
def test_skip_path_through_a_link_matches_either_spelling(tmp_path, recorded):
    (tmp_path / "vendor").mkdir()
    (tmp_path / "link").symlink_to("vendor")
    stack = [Frame(f"{tmp_path}/{recorded}/helper.py", 5), Frame(f"{tmp_path}/main.py", 9)]
    result = harness.report("--skip", tmp_path / "link", one_stall(site=stack).write(tmp_path))
    assert result["stalls"][0]["site"]["line"] == 9


def test_json_has_the_promised_shape(recording):
    result = harness.report(recording)
    assert (result["schema"], result["waiting"]) == (1, [])
    assert "hidden-wait" in [finding["rule"] for finding in result["findings"]]
    assert result["processes"][0].items() >= {"pid": 100, "rank": None, "complete": True}.items()
    stall = result["stalls"][0]
    assert stall["site"].items() >= {"file": "/app/a.py", "line": 11, "module": None}.items()
    assert [(part["pid"], part["count"]) for part in stall["processes"]] == [(100, 1)]
    kernel, transfer = stall["causes"]
    assert kernel["geometry"] == {"grid": [1024, 1, 1], "block": [256, 1, 1], "shared_bytes": 0}
    assert (transfer["kind"], transfer["name"], transfer["site"]) == ("transfer", None, None)
    (copies,) = stall["copies"]
    assert (copies["direction"], copies["destination"]) == ("device to host", "pageable")
    assert copies["bytes_per_second"] == pytest.approx(4e9 / copies["own_ns"])


def test_json_survives_invalid_utf8(tmp_path):
    (segment,) = one_stall(name="aXXb").write(tmp_path).iterdir()
    segment.write_bytes(segment.read_bytes().replace(b"aXXb", b"a\xff\x1bb"))
    assert harness.report(tmp_path)["stalls"][0]["causes"][0]["name"] == "a\ufffd\x1bb"


def test_every_json_field_is_documented():
    sources = "".join(path.read_text() for path in (harness.SOURCE / "src/report/json").glob("*.c"))
    fields = re.findall(r'(?:\.name = |SB_JSON_DERIVE\()"(\w+)"', sources)
    fields += re.findall(r"\{SB_JSON_\w+\((?:SB_JSON_(?!FLAT)\w+, )?sb_\w+, (\w+)[,)]", sources)
    page = (harness.SOURCE / "docs/reference/json.md").read_text()
    assert "total_ns" in fields
    assert not {name for name in fields if f"`{name}`" not in page}
