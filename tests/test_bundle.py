"""The folder that tools/bundle makes works after a move, without this machine's libraries."""

import json
import re
import shutil
import sys
from pathlib import Path

import harness
import pytest

BUNDLE = harness.SOURCE / "tools" / "bundle"
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so")

pytestmark = pytest.mark.skipif(
    not BUNDLE.exists() or not shutil.which("patchelf"), reason="needs the checkout and patchelf"
)


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    made = tmp_path_factory.mktemp("bundle") / "made"
    done = harness.execute(BUNDLE, "--build", harness.BUILD, made)
    assert done.returncode == 0, done.stderr
    return made.rename(tmp_path_factory.mktemp("node") / "moved")


def test_blames_a_kernel_after_a_move(moved, tmp_path):
    stallblame, recording = moved / "bin" / "stallblame", tmp_path / "recording"
    scenario = [moved / "tests" / "scenarios" / "scenario", "demo"]
    env = harness.environment("gpu", LD_LIBRARY_PATH=moved / "tests" / "simulator")
    traced = ["env", "LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={tmp_path}/loader", *scenario]
    done = harness.execute(stallblame, "run", "-o", recording, "--", *traced, env=env)
    assert done.returncode == 0, done.stderr

    report = json.loads(harness.execute(stallblame, "report", "--format", "json", recording).stdout)
    stall = next(stall for stall in report["stalls"] if stall["causes"][0]["kind"] == "kernel")
    assert stall["site"]["line"] and stall["causes"][0]["site"]["line"]
    log = "".join(file.read_text() for file in tmp_path.glob("loader.*"))
    loaded = {Path(path).resolve() for path in re.findall(r"calling init: (/.*)", log)}
    assert {moved / "lib" / "libstallblame.so", moved / "lib" / "libunwind.so.8"} <= loaded


@pytest.mark.parametrize("file", ["bin/stallblame", "lib/libstallblame.so", "lib/libunwind.so.8"])
def test_needs_only_glibc_from_outside(moved, file):
    needed = re.findall(r"(\S+) => (\S+)", harness.execute("ldd", moved / file).stdout)
    assert needed
    for name, path in needed:
        assert GLIBC.match(name) or Path(path).resolve().parent == moved / "lib", (name, path)


def test_links_stay_inside(moved):
    for path in moved.rglob("*"):
        assert path.resolve().is_relative_to(moved), path


def test_carries_the_notices(moved):
    notices = [file.name for file in (moved / "share" / "notices").iterdir()]
    for library in "libdw", "libelf", "libunwind", "libjansson":
        assert any(name.startswith(library) for name in notices), notices


def test_gpu_suite_is_found_from_anywhere(moved):
    env = harness.environment("gpu", PYTHON=sys.executable)
    done = harness.execute(moved / "run-gpu-suite", "--collect-only", "-q", env=env, cwd="/")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "tests/gpu/test_reproducers.py::" in done.stdout


def test_leaves_a_used_folder_alone(tmp_path):
    (tmp_path / "mine").write_text("keep")
    done = harness.execute(BUNDLE, "--build", harness.BUILD, tmp_path)
    assert (done.returncode, done.stderr) == (2, f"bundle: {tmp_path} is not an empty folder\n")
    assert [file.name for file in tmp_path.iterdir()] == ["mine"]
