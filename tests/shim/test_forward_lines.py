"""Backward kernels' forward lines, with a mock of libtorch and with any real ones at hand."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from harmless import preloaded, succeed

FOLDER = harness.SOURCE / "tests/fixtures/autograd"
MOCKED = FOLDER / "mock_training.py"
REAL = FOLDER / "real_pytorch.py"
REAL_PYTHONS = os.environ.get("STALLBLAME_TEST_PYTORCH", "").split()
WITHOUT_ORIGIN = {"forward", "afterwards", "forgotten", "unloaded"}

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the mock is for x86-64")


def mock_variables(folder, *flags):
    library = folder / "site-packages/torch/lib/libtorch_cpu.so"
    library.parent.mkdir(parents=True)
    options = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}", *flags]
    subprocess.run(["cc", *options, FOLDER / "mock_libtorch.c", "-o", library], check=True)
    packages = FOLDER / "site-packages"
    return {"LIBTORCH": library, "PYTHONPATH": packages, "PYTHONDONTWRITEBYTECODE": 1}


def train(folder, cases, *flags, **env):
    env |= mock_variables(folder, *flags)
    return harness.record(folder / "recording", sys.executable, MOCKED, *cases.split(), env=env)


def origins(result):
    """For each kernel, its origins as (file, line)."""
    found = {}
    for row in result["kernels"]:
        origin = row["origin"]
        found.setdefault(row["name"], set()).add(origin and (origin["file"], origin["line"]))
    return found


def marked(script):
    lines = enumerate(script.read_text().splitlines(), 1)
    return {
        name: {(str(script), number)}
        for number, line in lines
        for name in re.findall(r"(\w+),", line.partition("  # ")[2])
    }


def note_ids(run):
    return [note["id"] for note in run.json["notes"]]


@pytest.mark.parametrize("flags", ["-DSHARED -Wl,-z,lazy", "-DINTRUSIVE -fno-plt -Wl,-z,now"])
def test_each_backward_kernel_has_its_forward_line(tmp_path, flags):
    cases = "plain threads checkpoints twice old_nodes leaves questions unloaded"
    run = train(tmp_path, cases, *flags.split())
    assert origins(run.json) == marked(MOCKED) | {name: {None} for name in WITHOUT_ORIGIN}
    kinds = {
        row["name"]: (row["origin_kind"], row["origin_operator"]) for row in run.json["kernels"]
    }
    assert kinds["first"] == kinds["library"] == kinds["second_order"] == ("backward", "aten::mm")
    assert kinds["own_again"] == kinds["library_again"] == ("recomputed", None)
    assert "references 0" in run.stdout
    assert int(re.search(r"questions (\d+)", run.stdout)[1]) < 20, "the variable was not found"
    assert "pytorch-unknown" not in note_ids(run)


@pytest.mark.parametrize(
    "change", ["MOVED_FIELDS", "MOVED_COUNT", "RAW_POINTER", "NO_CURRENT_NODE", "INLINED_LEAF"]
)
def test_an_unknown_layout_is_left_alone(tmp_path, change):
    run = train(tmp_path, "plain", f"-D{change}")
    assert set().union(*origins(run.json).values()) == {None}
    assert "pytorch-unknown" in note_ids(run)
    # A count that cannot be found cannot be put back, but only one node was asked for.
    assert int(run.stdout.split()[1]) <= (5 if change == "MOVED_COUNT" else 0)


def test_a_second_copy_is_left_alone(tmp_path):
    run = train(tmp_path, "plain questions reloaded")
    assert origins(run.json)["reloaded"] == {None}
    assert "pytorch-unknown" in note_ids(run)


def test_a_copy_that_was_unloaded_before_the_first_call_is_not_called(tmp_path):
    script = FOLDER / "unloaded_early.py"
    succeed(sys.executable, script, env=preloaded(tmp_path / "out", **mock_variables(tmp_path)))


def test_it_can_be_switched_off(tmp_path):
    run = train(tmp_path, "plain questions", STALLBLAME_AUTOGRAD=0)
    assert set().union(*origins(run.json).values()) == {None}
    assert "questions 0" in run.stdout
    assert "pytorch-unknown" not in note_ids(run)


@pytest.mark.parametrize("way", ["preload", pytest.param("exec", marks=pytest.mark.slow)])
def test_it_needs_no_launcher(tmp_path, way):
    variables = mock_variables(tmp_path) | {"STALLBLAME_OUTPUT": tmp_path / "recording"}
    variables |= {"LD_PRELOAD": harness.SHIM} if way == "preload" else {}
    words = [harness.EXEC_WRAPPER] * (way == "exec") + [sys.executable, MOCKED, "plain"]
    assert harness.execute(*words, env=harness.environment(**variables)).returncode == 0
    assert origins(harness.report(tmp_path / "recording"))["first"] == marked(MOCKED)["first"]


@pytest.mark.slow
@pytest.mark.parametrize("python", REAL_PYTHONS or [None])
def test_real_pytorch_on_the_cpu(tmp_path, python):
    if not python:
        pytest.skip("needs STALLBLAME_TEST_PYTORCH, a list of interpreters that have PyTorch")
    cases = "frees_its_graphs operators custom checkpoints twice threads profiled compiled wrapped"
    variables = {"PYTHONPATH": harness.SUPPORT}
    flags = ["--skip", harness.SUPPORT]
    folder = tmp_path / "recording"
    harness.record(folder, Path(python), REAL, *cases.split(), env=variables)
    found = origins(harness.report(*flags, folder))
    assert {name: found[name] for name in marked(REAL)} == marked(REAL)
