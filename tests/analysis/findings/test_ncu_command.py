"""Pastes the advice's command into a shell, where a stand-in for ncu notes what it was given."""

import os
import shutil
import sys

import harness
import pytest
import python_scripts
from cli_support import one_stall, stallblame
from harness import MS

SCRIPT = str(python_scripts.FOLDER / "one_wait.py")
PYTHON = sys.executable
FILTER = ["-k", "only", "-c", "1"]
WITH_CHILDREN = ["--target-processes", "all", *FILTER]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]

NCU = """#!/bin/sh
printf '%s\\0' "$PWD" "$@" >"${0%/*}/call.$$"
"""
TORCHRUN = f"""#!{PYTHON}
import subprocess, sys
sys.exit(subprocess.call([sys.executable, "-u", *sys.argv[2:]]))
"""


class Bench:
    """A folder to work in, and programs on PATH."""

    def __init__(self, root):
        self.folder, self.bin, self.recording = root / "it's here", root / "bin", root / "rec"
        self.folder.mkdir()
        self.bin.mkdir()
        for name, text in {"ncu": NCU, "torchrun": TORCHRUN}.items():
            (self.bin / name).write_text(text)
            (self.bin / name).chmod(0o755)
        self.settings = python_scripts.VARIABLES | {"PATH": f"{self.bin}:{os.environ['PATH']}"}
        self.run = [harness.STALLBLAME, "run", "-o", self.recording, "--"]

    def advice(self, *command, **settings):
        env = harness.environment(STALLBLAME_OUTPUT=self.recording, **self.settings | settings)
        done = harness.execute(*command, env=env, cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return command_in(self.recording)

    def paste(self, line, shell="sh", **settings):
        """The arguments of each ncu that the line starts."""
        harness.execute(shell, "-c", line, env=harness.environment(**self.settings | settings))
        calls = []
        for path in self.bin.glob("call.*"):
            folder, *words, _ = os.fsdecode(path.read_bytes()).split("\0")
            assert folder == str(self.folder)
            calls.append(words)
            path.unlink()
        return calls


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def command_in(source):
    """The finding's command, which the text must have as a line of its own."""
    (finding,) = (f for f in harness.report(source)["findings"] if f["rule"] == "hidden-wait")
    lines = stallblame("report", "--all", source).stdout.splitlines()
    assert finding["command"] in [line.strip() for line in lines]
    return finding["command"]


def test_every_argument_comes_back_as_it_was(bench):
    awkward = ["two  words", "", "it's", '"$HOME"', "*", "a;b", "!x", "=y", "\\", "\t\033é", "a\n"]
    command = [PYTHON, SCRIPT, *awkward, os.fsdecode(b"\xff"), "long" * 500]
    line = bench.advice(*bench.run, *command)
    for shell in filter(shutil.which, ["sh", "bash", "zsh"]):
        assert bench.paste(line, shell) == [FILTER + command]


def test_a_secret_comes_from_a_variable(bench):
    line = bench.advice(*bench.run, PYTHON, SCRIPT, "--token", "made-up", "pg://ann:made-up@db")
    assert bench.paste(line) == []
    assert bench.paste(line, SECRET_1="a b", SECRET_2="c") == [
        [*FILTER, PYTHON, SCRIPT, "--token", "a b", "pg://ann:c@db"]
    ]


@pytest.mark.slow
def test_a_process_title_does_not_replace_the_command(bench):
    (bench.folder / "titled.py").write_text(
        "import ctypes, runpy\n"
        "name = ctypes.c_void_p.in_dll(ctypes.CDLL(None), 'program_invocation_name')\n"
        "ctypes.memmove(name, b'title', 5)\n"
        "assert open('/proc/self/cmdline').read().startswith('title')\n"
        f"runpy.run_path({SCRIPT!r})\n"
    )
    line = bench.advice(harness.EXEC_WRAPPER, PYTHON, "titled.py")
    assert bench.paste(line) == [[*FILTER, PYTHON, "titled.py"]]


def test_a_module_is_run_as_one(bench):
    shutil.copy(SCRIPT, bench.folder / "train.py")
    line = bench.advice(harness.EXEC_WRAPPER, PYTHON, "-m", "train")
    assert bench.paste(line) == [[*FILTER, PYTHON, "-m", "train"]]


@pytest.mark.parametrize("is_supervised", [True, False], ids=["run", "preload"])
def test_ncu_goes_in_front_of_torchrun(bench, is_supervised):
    start = bench.run if is_supervised else [harness.EXEC_WRAPPER]
    line = bench.advice(*start, "torchrun", "--nproc-per-node=1", SCRIPT)
    # A process shows only what the kernel made of its #! line.
    torchrun = ["torchrun"] if is_supervised else [PYTHON, str(bench.bin / "torchrun")]
    assert bench.paste(line) == [[*WITH_CHILDREN, *torchrun, "--nproc-per-node=1", SCRIPT]]


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
@pytest.mark.parametrize(
    "order",
    [
        "run mpirun",
        pytest.param("mpirun run", marks=pytest.mark.slow),
        pytest.param("mpirun exec", marks=pytest.mark.slow),
    ],
)
def test_ncu_goes_behind_mpirun(bench, order):
    parts = {"run": bench.run, "mpirun": MPIRUN, "exec": [harness.EXEC_WRAPPER]}
    start = [word for name in order.split() for word in parts[name]]
    assert bench.paste(bench.advice(*start, PYTHON, SCRIPT)) == [[*FILTER, PYTHON, SCRIPT]] * 2


@pytest.mark.slow
def test_srun_is_known_by_its_variables(bench):
    step = {"SLURM_STEP_NUM_TASKS": 4, "SLURM_STEP_NUM_NODES": 2}
    line = bench.advice(harness.EXEC_WRAPPER, PYTHON, SCRIPT, **step)
    assert " && srun -n 4 -N 2 ncu -k only -c 1 " in line


def test_a_template_is_told_from_its_other_instances(tmp_path):
    process = one_stall(name="_Z5scaleIdEvPT_")
    process.launch("_Z5scaleIfEvPT_", at=60 * MS, ends=61 * MS)
    command = command_in(process.write(tmp_path))
    assert command == "ncu --kernel-name-base mangled -k _Z5scaleIdEvPT_ -c 1 python a.py"


def test_half_a_command_is_never_offered(tmp_path):
    cut_by_format_1 = ("python a.py" + " --steps 100" * 100)[:1023]
    command = command_in(one_stall(command=cut_by_format_1).write(tmp_path))
    assert command.endswith(" -c 1 ${COMMAND:?}")


def test_check_keeps_to_one_line_and_leaves_the_command_out(tmp_path):
    (line,) = stallblame(
        "check", "--forbid", "hidden-wait", one_stall().write(tmp_path)
    ).stdout.splitlines()
    assert "python a.py" not in line
    assert line.endswith("'stallblame report --all' gives. [hidden-wait]")
