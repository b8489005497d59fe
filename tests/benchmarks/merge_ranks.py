#!/usr/bin/env python3
"""Measures how the time and memory of one report grow with the number of ranks."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))

from harness import MS, STALLBLAME, US
from synthetic import Frame, Process

GPUS_PER_HOST = 8
LAYERS = 300
STEPS = 10
FORMATS = ("text", "json")
MOST_MEGABYTES = 500
# Per rank, against the smallest job. A quadratic merge of eight times the ranks would give 8.
MOST_TIME_RATIO = 1.5


@dataclass
class Cost:
    cpu_s: float
    peak_megabytes: float


def make_rank(rank: int, world_size: int) -> Process:
    """A training loop: each step has a few hundred kernels, a collective and a copy back."""
    chance = random.Random(rank)
    host = rank // GPUS_PER_HOST
    process = Process(f"n{host}", 1000 + rank, rank, world_size, start_ns=(host + 1) * 10**13)
    process.call("cuInit", MS, 200 * MS)
    library = Frame("/env/site-packages/torch/nn/functional.py", 100, "linear")
    now = gpu_free = 300 * MS
    for _ in range(STEPS):
        for layer in range(LAYERS):
            now += 12 * US
            gpu_free = max(now, gpu_free) + chance.randint(20, 40 + layer) * US
            site = [library, Frame(f"/app/layer_{layer % 20}.py", layer + 1, "forward")]
            name = f"_Z4gemmILi{layer}EEvPKfS1_Pfi"
            process.launch(name, now, ends=gpu_free, site=site, range="step/forward")
        gpu_free += chance.randint(1 * MS, 3 * MS)
        process.launch("ncclDevKernel_AllReduce", now + 12 * US, ends=gpu_free, site=87)
        process.copy(now + 24 * US, gpu_free + 8 * US, site=88, range="step")
        now = gpu_free + MS
    return process


def measure(folders: list[Path], form: str) -> Cost:
    command = [str(STALLBLAME), "report", "--format", form, *map(str, folders)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"stallblame report ended with status {child.returncode}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", nargs="*", type=int, default=[128, 256, 512, 1024])
    sizes: list[int] = sorted(parser.parse_args().ranks)

    print("ranks  format  CPU time  per rank, against the first  peak memory")
    first_s_per_rank: dict[str, float] = {}
    on_target = True
    with tempfile.TemporaryDirectory() as scratch:
        # Each job is the one before it and a folder of further ranks.
        folders: list[Path] = []
        for written, size in zip([0, *sizes], sizes, strict=False):
            folders.append(Path(scratch, str(size)))
            for rank in range(written, size):
                make_rank(rank, sizes[-1]).write(folders[-1])
            for form in FORMATS:
                cost = measure(folders, form)
                ratio = cost.cpu_s / size / first_s_per_rank.setdefault(form, cost.cpu_s / size)
                on_target &= ratio <= MOST_TIME_RATIO and cost.peak_megabytes < MOST_MEGABYTES
                print(
                    f"{size:5}  {form:6}  {cost.cpu_s:6.2f} s  {ratio:27.2f}  "
                    f"{cost.peak_megabytes:8.0f} MB",
                    flush=True,
                )
    print(f"linear and under {MOST_MEGABYTES} MB: {'yes' if on_target else 'no'}")
    return 0 if on_target else 1


if __name__ == "__main__":
    sys.exit(main())
