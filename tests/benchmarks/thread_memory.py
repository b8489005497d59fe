#!/usr/bin/env python3
"""Measures the memory that the shim adds for each thread that uses CUDA, on the GPU if there is
one, and otherwise on the simulated driver."""

import importlib
import re
import sys
import tempfile
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

import harness
from python_scripts import VARIABLES

THREADS = 100
MOST_KILOBYTES = 64


def private_kilobytes() -> int:
    """The recording's own pages are a file's, and are left out."""
    found = re.search(r"(?m)^Anonymous:\s+(\d+)", Path("/proc/self/smaps_rollup").read_text())
    assert found
    return int(found[1])


def print_growth() -> None:
    """Over a second set of threads, since the first pays for what all of them share."""
    gpulib = importlib.import_module("gpulib")
    gpulib.start(gpulib.SPIN_IMAGE)
    has_worked = threading.Semaphore(0)

    def work() -> None:
        gpulib.join()
        for _ in range(20):
            gpulib.launch("spin", 0.01)
            gpulib.synchronize()
        has_worked.release()
        threading.Event().wait()

    kilobytes = []
    for _ in range(2):
        for _ in range(THREADS):
            threading.Thread(target=work, daemon=True).start()
            has_worked.acquire()
        kilobytes.append(private_kilobytes())
    print((kilobytes[1] - kilobytes[0]) / THREADS)


def kilobytes_per_thread(**variables: object) -> float:
    env = harness.environment("gpu" if harness.has_gpu() else "simulator", **VARIABLES, **variables)
    done = harness.execute(sys.executable, __file__, "--child", env=env)
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout)


def main() -> int:
    native = kilobytes_per_thread()
    with tempfile.TemporaryDirectory() as folder:
        recorded = kilobytes_per_thread(
            LD_PRELOAD=harness.SHIM, STALLBLAME_OUTPUT=folder, STALLBLAME_REPORT=0
        )
    print(f"a thread takes {native:.0f} kB natively, and the shim adds {recorded - native:.0f} kB")
    return int(recorded - native > MOST_KILOBYTES)


if __name__ == "__main__":
    if sys.argv[1:] == ["--child"]:
        print_growth()
    else:
        sys.exit(main())
