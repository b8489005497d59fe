"""The oldest glibc, CUDA and meson that docs/reference/installation.md states, and aarch64."""

import platform
import re
import shutil
import sys
from pathlib import Path

import harness
import pytest
from installed import assert_blames_the_demo, needs_checkout, newest_glibc_needed, succeed

pytestmark = [needs_checkout, pytest.mark.unsanitized]

OLDEST_GLIBC = (2, 17)
SIMULATED = [
    "libstallblame.so",
    "tests/support/simulator/libcuda.so.1",
    "tests/fixtures/scenarios/scenario",
]


def needs(*programs):
    missing = platform.machine() != "x86_64" or not all(map(shutil.which, programs))
    return pytest.mark.skipif(missing, reason="needs x86-64 and " + " and ".join(programs))


def build(tree, *options, targets=SIMULATED, meson="meson"):
    succeed(meson, "setup", tree, harness.SOURCE, "-Dwerror=true", *options)
    succeed("ninja", "-C", tree, *targets)
    return tree


def preload_environment(shim, tree, recording):
    return {
        "LD_PRELOAD": shim,
        "LD_LIBRARY_PATH": tree / "tests/support/simulator",
        "STALLBLAME_OUTPUT": recording,
        "STALLBLAME_REPORT": 0,
    }


def test_the_shim_asks_for_no_newer_glibc():
    assert newest_glibc_needed(harness.SHIM) <= OLDEST_GLIBC


@pytest.mark.parametrize("file", [harness.SHIM, harness.STALLBLAME], ids=["shim", "command"])
def test_no_version_of_cuda_is_linked(file):
    assert not re.findall(r" U (?:cu|nv)\w+", succeed("nm", "-D", file).stdout)
    assert not re.findall(r"\[lib(?:cu|nv).*", succeed("readelf", "-d", file).stdout)


def build_on_glibc(version, folder, targets, flags=""):
    """Returns the build tree, and the folder of that glibc's libraries."""
    packages = ["-c", "conda-forge", f"sysroot_linux-64={version}"]
    succeed("micromamba", "create", "-y", "-q", "-p", folder / "conda", *packages)
    root = folder / "conda" / "x86_64-conda-linux-gnu" / "sysroot"
    # Debian's gcc looks in its own system's folders first; uthash.h does come from there.
    compiling = f"-Dc_args=--sysroot={root} -idirafter /usr/include {flags}"
    linking = f"-Dc_link_args=--sysroot={root} -B{root}/usr/lib64 -L{root}/usr/lib64"
    tree = build(folder / "build", "-Dcommand=false", compiling, linking, targets=targets)
    return tree, root / "lib64"


@pytest.mark.slow
@needs("micromamba")
def test_this_shim_records_on_the_oldest_glibc(tmp_path):
    stand_ins = f"-include {harness.SOURCE}/tests/packaging/glibc_2_17.h"
    tree, glibc = build_on_glibc("2.17", tmp_path, SIMULATED[1:], stand_ins)
    scenario = shutil.copy(tree / SIMULATED[2], tmp_path)
    succeed("patchelf", "--set-interpreter", glibc / "ld-linux-x86-64.so.2", scenario)
    env = preload_environment(harness.SHIM, tree, tmp_path / "rec")
    env["LD_LIBRARY_PATH"] = f"{glibc}:{env['LD_LIBRARY_PATH']}"
    succeed(scenario, "demo", env=harness.environment("gpu", **env))
    assert_blames_the_demo(tmp_path / "rec")


@pytest.mark.slow
@needs("micromamba")
def test_a_shim_built_on_a_new_glibc_asks_for_no_more(tmp_path):
    tree, _ = build_on_glibc("2.39", tmp_path, SIMULATED[:1])
    assert newest_glibc_needed(tree / "libstallblame.so") <= OLDEST_GLIBC


@pytest.mark.slow
@needs("aarch64-linux-gnu-gcc")
def test_the_shim_for_aarch64_needs_no_library(tmp_path):
    cross_file = harness.SOURCE / "packaging" / "aarch64.ini"
    options = ["--cross-file", cross_file, "-Dcommand=false", "-Dtests=false", "-Doptimization=0"]
    tree = build(tmp_path / "build", *options, targets=SIMULATED[:1])
    assert newest_glibc_needed(tree / "libstallblame.so") <= OLDEST_GLIBC


@pytest.mark.slow
def test_the_oldest_cuda_and_meson(tmp_path):
    """Built with these headers, the simulated driver also lacks most calls that came later."""
    wheels = ["meson==0.61.2", "nvidia-cuda-runtime-cu12==12.0.*", "nvidia-nvtx-cu12==12.0.*"]
    succeed(sys.executable, "-m", "venv", tmp_path / "venv")
    succeed(tmp_path / "venv/bin/python", "-m", "pip", "install", "--no-deps", *wheels)
    for headers in tmp_path.glob("venv/lib/*/site-packages/nvidia/*/include"):
        shutil.copytree(headers, tmp_path / "toolkit" / "include", dirs_exist_ok=True)
    tree = build(
        tmp_path / "build",
        f"-Dtoolkit={tmp_path}/toolkit",
        targets=["stallblame", *SIMULATED],
        meson=tmp_path / "venv/bin/meson",
    )
    env = harness.environment("gpu", LD_LIBRARY_PATH=Path(tree, SIMULATED[1]).parent)
    succeed(
        tree / "stallblame", "run", "-o", tmp_path / "rec", tree / SIMULATED[2], "demo", env=env
    )
    assert_blames_the_demo(tmp_path / "rec", tree / "stallblame")
