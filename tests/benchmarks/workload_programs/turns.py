"""What the workloads share: their arguments, taking turns on the GPU, and timing themselves.

PROGRAM slow|native|fixed [--tiny] [--turns]

`native` is the slow form again, for a run with no profiler.

Each prints `stage NAME NS`, with the time since its process started, as it reaches each stage.
"""

import argparse
import os
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("form", choices=["slow", "native", "fixed"])
parser.add_argument("--tiny", action="store_true", help="try the script, on the CPU")
parser.add_argument("--turns", action="store_true", help="wait for a line of input before a turn")
options = parser.parse_args()

IS_SLOW = options.form != "fixed"
DEVICE = "cpu" if options.tiny else "cuda"


def size(full: int, tiny: int) -> int:
    return tiny if options.tiny else full


def started_ns() -> int:
    ticks = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
    return ticks * 10**9 // os.sysconf("SC_CLK_TCK")


STARTED_NS = started_ns()


def reach(stage: str) -> None:
    since_start_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME) - STARTED_NS
    print(f"\nstage {stage} {since_start_ns}", flush=True)


def wait_at(stage: str) -> None:
    reach(stage)
    if options.turns and not sys.stdin.readline():
        sys.exit("the benchmark has ended")


def begin_using_gpu() -> None:
    """Call it before the first CUDA call, so that the wait is no idle time."""
    print(f"\npid {os.getpid()}")
    wait_at("ready")
    reach("turn")


def begin_timing() -> None:
    """The unrecorded forms warm up all at once, so they need a second turn."""
    if options.form != "slow":
        wait_at("warm")
    reach("begin")


def end_timing() -> None:
    reach("end")
