"""The whole product, built for aarch64 and run under qemu on the simulated driver."""

import platform
import re
import shutil
import sys
import zipfile
from pathlib import Path

import harness
import pytest
from installed import assert_blames_the_demo, needs_checkout, newest_glibc_needed, succeed

pytestmark = [needs_checkout, pytest.mark.unsanitized, pytest.mark.slow]

PACKAGING = harness.SOURCE / "packaging"
SCENARIO = "tests/fixtures/scenarios/scenario"
TARGETS = [
    "stallblame",
    "libstallblame.so",
    "tests/support/simulator/libcuda.so.1",
    "tests/fixtures/scenarios/libstill_cpu_clock.so",
    SCENARIO,
]
HANDLER = Path("/usr/lib/binfmt.d/qemu-aarch64.conf")
# The command starts other aarch64 programs, so the kernel must know qemu: in a namespace of ours.
REGISTER = f"""
    cd /proc/sys/fs && mount -t binfmt_misc none binfmt_misc &&
    cat {HANDLER} >binfmt_misc/register && cd "$OLDPWD" && exec "$@"
"""
EMULATED = ["unshare", "--map-root-user", "--mount", "sh", "-c", REGISTER, "sh"]


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    has_tools = shutil.which("aarch64-linux-gnu-gcc") and HANDLER.exists()
    if not has_tools or platform.freedesktop_os_release()["ID"] != "debian":
        pytest.skip("needs Debian with gcc-aarch64-linux-gnu and qemu-user-static")
    if harness.execute(*EMULATED, "true").returncode:
        pytest.skip("needs user namespaces, and Linux 6.7 or later")
    folder = tmp_path_factory.mktemp("libraries")
    succeed(PACKAGING / "fetch-aarch64-libraries", folder)
    return folder


def cross_files(libraries):
    return [f"--cross-file={PACKAGING}/aarch64.ini", f"--cross-file={libraries}/libraries.ini"]


@pytest.fixture(scope="module")
def tree(libraries, tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    succeed("meson", "setup", folder, harness.SOURCE, "-Dwerror=true", *cross_files(libraries))
    succeed("ninja", "-C", folder, *TARGETS)
    return folder


def test_the_scenarios_pass(libraries, tree, tmp_path):
    env = harness.environment("gpu", STALLBLAME_TEST_BUILD=tree, QEMU_LD_PREFIX=libraries)
    # The first records this machine's Python. The second reads another thread, which qemu hides.
    others = "not far_apart and not each_direction"
    chosen = ["tests/shim/test_scenarios.py", "-m", "not gpu", "-k", others]
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/inner", *chosen]
    done = succeed(*EMULATED, *command, env=env, cwd=harness.SOURCE)
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 25


def test_the_wheel_works_with_glibc_alone(libraries, tree, tmp_path):
    flags = [f"-Csetup-args={flag}" for flag in [*cross_files(libraries), "-Doptimization=0"]]
    succeed(sys.executable, "-m", "pip", "wheel", "-w", tmp_path, *flags, harness.SOURCE)
    retag = ["wheel", "tags", "--remove", "--platform-tag=linux_aarch64"]
    succeed(sys.executable, "-m", *retag, *tmp_path.glob("*.whl"))
    (wheel,) = tmp_path.glob("*-py3-none-linux_aarch64.whl")
    assert any(name.endswith("/notices/libdw1.txt") for name in zipfile.ZipFile(wheel).namelist())
    prefix = tmp_path / "installed"
    flags = ["--no-index", "--platform=linux_aarch64", "--only-binary=:all:", f"--target={prefix}"]
    succeed(sys.executable, "-m", "pip", "install", *flags, wheel)
    assert newest_glibc_needed(prefix / "libexec/stallblame/libstallblame.so") <= (2, 17)

    env = harness.environment(
        "gpu",
        QEMU_LD_PREFIX="/usr/aarch64-linux-gnu",
        LD_LIBRARY_PATH=tree / "tests/support/simulator",
    )
    recorded = [prefix / "bin/stallblame", "run", "-o", tmp_path / "rec", tree / SCENARIO, "demo"]
    assert "kernel move_bodies" in succeed(*EMULATED, *recorded, env=env).stderr
    assert_blames_the_demo(tmp_path / "rec")
