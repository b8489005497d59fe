"""Finds what was built, and runs programs under it."""

import ctypes
import functools
import importlib.util
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SUPPORT = Path(__file__).resolve().parent
SOURCE = SUPPORT.parent.parent
# A meson build tree, or a relocatable folder, which keeps the product in bin/ and lib/.
_OWN_BUILD = SOURCE if (SOURCE / "bin" / "stallblame").exists() else SOURCE / "build"
BUILD = Path(os.environ.get("STALLBLAME_TEST_BUILD", _OWN_BUILD)).resolve()
_INSTALLED = (BUILD / "bin" / "stallblame").exists()
_OWN_COMMAND = BUILD / ("bin" if _INSTALLED else "") / "stallblame"
# tools/sanitize may build the shim alone, and have the ordinary command read what it records.
STALLBLAME = Path(os.environ.get("STALLBLAME_TEST_COMMAND", _OWN_COMMAND))
EXEC_WRAPPER = STALLBLAME.with_name("stallblame-exec")
SHIM = BUILD / ("lib" if _INSTALLED else "") / "libstallblame.so"
SIMULATOR = BUILD / "tests/support/simulator"

US = 1_000
MS = 1_000_000


def _count_gpus():
    driver = ctypes.CDLL("libcuda.so.1")
    count = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


@functools.cache
def has_gpu():
    """Asks in a child, so that this process stays free to fork."""
    probe = "import harness, sys; sys.exit(harness._count_gpus() == 0)"
    child = subprocess.run(
        [sys.executable, "-c", probe], cwd=SUPPORT, capture_output=True, check=False
    )
    return child.returncode == 0


def environment(driver="simulator", **extra):
    """The environment for a program on `driver`, which is "simulator" or "gpu"."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("STALLBLAME_")}
    if driver == "simulator":
        folders = [str(SIMULATOR), env.get("LD_LIBRARY_PATH")]
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    return env | {name: str(value) for name, value in extra.items()}


def execute(*command, env=None, timeout=120, **options):
    return subprocess.run(
        [str(word) for word in command],
        env=env or environment(),
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
        **options,
    )


@functools.cache
def schema_validator():
    """Holds a report to the command's JSON Schema. None on a GPU node that lacks the library."""
    if _INSTALLED and not importlib.util.find_spec("jsonschema_rs"):
        return None
    schema = json.loads(execute(STALLBLAME, "report", "--schema").stdout)
    return importlib.import_module("jsonschema_rs").validator_for(schema)


def report(*arguments):
    """The JSON report. Checks on the way what must hold for every report."""
    done = execute(STALLBLAME, "report", "--format", "json", *arguments)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    if validator := schema_validator():
        validator.validate(result)
    totals = [stall["total_ns"] for stall in result["stalls"]]
    assert totals == sorted(totals, reverse=True)
    for stall in result["stalls"]:
        assert sum(cause["ns"] for cause in stall["causes"]) == stall["total_ns"], stall
    return result


@dataclass
class Run:
    folder: Path
    stdout: str
    text: str  # the program's stderr, then the text report
    json: dict


def record(folder, *command, driver="simulator", flags=(), env=None, timeout=120, exit_code=0):
    """Runs a command under `stallblame run`, recording into a new folder."""
    words = [STALLBLAME, "run", "-o", folder, *flags, "--", *command]
    done = execute(*words, env=environment(driver, **(env or {})), timeout=timeout)
    assert done.returncode == exit_code, done.stdout + done.stderr
    return Run(Path(folder), done.stdout, done.stderr, report(folder))


def line_of(path, marker):
    """The number of the one line of a source file that holds `marker`."""
    lines = (SOURCE / path).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if marker in line)
    return number


def is_at(site, path, line):
    """Compares file names only, since the sources may have been built in another folder."""
    return bool(site and site["file"]) and (Path(site["file"]).name, site["line"]) == (
        Path(path).name,
        line,
    )


def stalls_at(result, path, line):
    return [stall for stall in result["stalls"] if is_at(stall["site"], path, line)]


def cause_ns(stalls, kind, name=""):
    """The stalls' time in causes of one kind whose name holds `name`."""
    causes = (cause for stall in stalls for cause in stall["causes"])
    return sum(c["ns"] for c in causes if c["kind"] == kind and name in (c["name"] or ""))
