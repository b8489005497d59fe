"""No output holds a command line's secrets. All of these are made up; the unit tests have more."""

import json
import sys

import harness
import pytest
import python_scripts
from cli_support import one_stall, stallblame
from synthetic import layout

SECRET = "plum7"
ORDINARY = "--max-tokens 100 --tokenizer gpt2"
ARGUMENTS = f"{ORDINARY} --key={SECRET} --token {SECRET} KEY={SECRET} pg://ann:{SECRET}@db/x"
SHOWN = ARGUMENTS.replace(SECRET, "REDACTED")
SCRIPT = python_scripts.FOLDER / "one_wait.py"


def unpacked(path):
    content = path.read_bytes()
    return layout.decompress(content) if path.suffix == ".zst" else content


def outputs_of(source):
    """All that the command can say about a recording or a JSON report."""
    forms = ["text", "json", "html"] + ["perfetto", "folded"] * source.is_dir()
    commands = [["report", "--format", form, source] for form in forms] + [
        ["report", "--all", "--threads", source],
        ["check", "--forbid", "hidden-wait", source],
        ["diff", source, source],
        ["diff", "--format", "json", source, source],
        *[["top", "--last", "1h", source]] * source.is_dir(),
    ]
    for command in commands:
        done = stallblame(*command)
        assert done.returncode == (command[0] == "check"), done.stderr
        yield done.stdout + done.stderr


def assert_kept_secret(source, shown=SHOWN):
    for output in outputs_of(source):
        assert SECRET not in output
    result = harness.report(source)
    assert result["processes"][0]["command"].endswith(shown)
    (finding,) = (f for f in result["findings"] if f["rule"] == "hidden-wait")
    assert '--token "${SECRET_' in finding["command"]


@pytest.mark.parametrize(
    "launcher",
    [["env", f"HF_TOKEN={SECRET}"], pytest.param([], marks=pytest.mark.slow)],
    ids=["behind_env", "plain"],
)
def test_a_run_keeps_none_in_any_file_or_output(tmp_path, launcher):
    command = [*launcher, sys.executable, SCRIPT, *ARGUMENTS.split()]
    run = harness.record(tmp_path, *command, env=python_scripts.VARIABLES)
    assert SECRET not in run.text
    files = [unpacked(path) for path in tmp_path.iterdir()]
    assert any(SHOWN.encode() in content for content in files)
    assert not any(SECRET.encode() in content for content in files)
    assert_kept_secret(tmp_path)


def test_the_program_still_gets_them(tmp_path):
    done = stallblame(
        "run", "-o", tmp_path, "--", "sh", "-c", 'echo "$*"', "sh", *ARGUMENTS.split()
    )
    assert done.stdout == ARGUMENTS + "\n"


def test_a_recording_of_the_first_release_gives_none_away(tmp_path):
    assert_kept_secret(one_stall(command=f"python a.py {ARGUMENTS}").write(tmp_path))


def test_a_report_of_the_first_release_gives_none_away(tmp_path):
    command = f"python a.py --max-tokens 100 --token {SECRET}"
    result = harness.report(one_stall().write(tmp_path / "rec"))
    del result["sources"]
    result["processes"][0]["command"] = command
    for finding in result["findings"]:
        if finding.pop("command"):
            finding["fix"] = (
                f"Tune the kernel, not this call: ncu -k slow -c 1 {command}. "
                "To time the call alone, put cuCtxSynchronize() before it."
            )
    (saved := tmp_path / "old.json").write_text(json.dumps(result))
    assert_kept_secret(saved, "--max-tokens 100 --token REDACTED")


@pytest.mark.parametrize(
    "words",
    [
        [f"HF_TOKEN={SECRET}", "python"],
        [f"--token={SECRET}", "python"],
        [f"python a.py --token {SECRET}"],
        [f"python a.py --token {SECRET} --name {'x' * 300}"],
    ],
    ids=["variable", "option", "quoted_whole", "too_long_for_a_name"],
)
@pytest.mark.parametrize("start", ["stallblame", "stallblame run", "stallblame-exec"])
def test_a_mistyped_command_is_not_echoed(tmp_path, start, words):
    program, *subcommand = start.split()
    done = harness.execute(harness.STALLBLAME.with_name(program), *subcommand, *words, cwd=tmp_path)
    assert done.returncode != 0
    assert done.stderr.startswith("stallblame")
    assert SECRET not in done.stdout + done.stderr
