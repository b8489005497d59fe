#!/usr/bin/env python3
"""Plants each fault of faults.py in a copy of the tree, and shows that its quick tests catch it.

Fails if a fault no longer applies, or goes uncaught, or if its tests fail without it.
"""

import argparse
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from faults import FAULTS, Fault

SOURCE = Path(__file__).resolve().parents[2]
COPIED = ["cuda_kernels", "examples", "packaging", "shim", "src", "tests", "tools"]
COPIED_FILES = ["meson.build", "meson_options.txt", "pyproject.toml"]
PRODUCT = ["stallblame", "libstallblame.so"]


class Failure(Exception):
    pass


def execute(tree: Path, *command: str) -> subprocess.CompletedProcess[str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("STALLBLAME_")}
    return subprocess.run(
        command, cwd=tree, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def succeed(tree: Path, what: str, *command: str) -> None:
    done = execute(tree, *command)
    if done.returncode:
        raise Failure(f"{what}:\n{done.stdout[-4000:]}")


def copy_and_configure(tree: Path) -> None:
    for folder in COPIED:
        shutil.copytree(SOURCE / folder, tree / folder)
    for file in COPIED_FILES:
        shutil.copy(SOURCE / file, tree)
    # It may hold CUDA's headers.
    (tree / ".venv").symlink_to(SOURCE / ".venv")
    succeed(tree, "it cannot be configured", "meson", "setup", "build", "-Doptimization=0")


def build(tree: Path, faults: list[Fault]) -> None:
    programs = (program for fault in faults for program in fault.programs)
    succeed(tree, "it does not build", "ninja", "-C", "build", *PRODUCT, *programs)


def pytest_command(faults: list[Fault]) -> list[str]:
    tests = sorted({f"tests/{fault.test}" for fault in faults})
    return [sys.executable, "-m", "pytest", "-q", "-x", "--tb=short", *tests]


def faulty_text(tree: Path, fault: Fault) -> str:
    """Line breaks may differ, so that formatting the file does not displace the fault."""
    path = tree / fault.file
    text = path.read_text() if path.exists() else ""
    pattern = r"\s+".join(map(re.escape, fault.sound.split()))
    faulty, count = re.subn(pattern, lambda _: fault.faulty, text)
    if count != 1:
        raise Failure(f"it no longer applies: {fault.file} has {count} of `{fault.sound}`")
    return faulty


@contextlib.contextmanager
def planted(tree: Path, fault: Fault) -> Iterator[None]:
    path, faulty = tree / fault.file, faulty_text(tree, fault)
    sound = path.read_text()
    path.write_text(faulty)
    try:
        yield
    finally:
        path.write_text(sound)


def catching_test(tree: Path, fault: Fault) -> str:
    with planted(tree, fault):
        build(tree, [fault])
        output = execute(tree, *pytest_command([fault])).stdout
    failed = re.search(r"^FAILED (.*?)( - .*)?$", output, re.MULTILINE)
    if not failed:
        raise Failure(f"{fault.test} did not catch it:\n{output[-4000:]}")
    return failed[1]


def count_uncaught(tree: Path, faults: list[Fault]) -> int:
    copy_and_configure(tree)
    build(tree, faults)
    succeed(tree, "the tests fail with no fault planted", *pytest_command(faults))
    uncaught = 0
    for fault in faults:
        try:
            print(f"{fault.name}: caught by {catching_test(tree, fault)}", flush=True)
        except Failure as failure:
            print(f"{fault.name}: FAILED, {failure}", flush=True)
            uncaught += 1
    return uncaught


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [fault.name for fault in FAULTS]
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="FAULT")
    chosen = parser.parse_args().only
    faults = [fault for fault in FAULTS if fault.name in chosen]
    with tempfile.TemporaryDirectory(prefix="stallblame-faults-") as folder:
        try:
            uncaught = count_uncaught(Path(folder), faults)
        except Failure as failure:
            sys.exit(f"In the copy of the tree, {failure}")
    print(f"{len(faults) - uncaught} of {len(faults)} planted faults were caught")
    return 1 if uncaught else 0


if __name__ == "__main__":
    sys.exit(main())
