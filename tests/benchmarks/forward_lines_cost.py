"""What following PyTorch's autograd nodes adds to a launch-bound training step.

Processes differ by more than that, so one process turns it off and on between steps, by writing to
the shim's own variable. That needs a shim with its symbols. Run it under `stallblame run`.
"""

import ctypes
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 15
WARM_UP_STEPS = 20


class Libtorch(ctypes.Structure):
    """struct sb_libtorch."""

    _fields_ = (
        ("functions", ctypes.c_void_p * 4),
        ("layout", ctypes.c_void_p),
        ("leaf_class", ctypes.c_void_p),
        ("is_refused", ctypes.c_bool),
    )


def shims_variable() -> Libtorch:
    maps = Path("/proc/self/maps").read_text().splitlines()
    first = next(line for line in maps if line.endswith("libstallblame.so"))
    symbols = subprocess.check_output(["nm", first.split()[-1]], text=True).splitlines()
    offset = next(line for line in symbols if line.split()[-1].split(".")[0] == "sb_libtorch")
    return Libtorch.from_address(int(first.split("-")[0], 16) + int(offset.split()[0], 16))


def main() -> None:
    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(8, 32, 128, device="cuda")

    def step_s() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()
        return time.perf_counter() - start

    for _ in range(WARM_UP_STEPS):
        step_s()
    variable = shims_variable()
    layout = variable.layout
    if not layout:
        sys.exit("the shim does not follow this PyTorch")
    pairs: list[dict[bool, float]] = []
    until = time.monotonic() + SECONDS
    while time.monotonic() < until:
        pairs.append({})
        for is_on in random.sample([False, True], 2):
            variable.is_refused, variable.layout = not is_on, layout if is_on else None
            step_s()  # The stack cache foresees each stack from the one before it.
            pairs[-1][is_on] = step_s()
    ratios = sorted(pair[True] / pair[False] for pair in pairs)
    middle, margin = len(ratios) // 2, round(len(ratios) ** 0.5)
    step_ms = statistics.median(pair[False] for pair in pairs) * 1e3
    print(
        f"{len(pairs)} pairs of steps of {step_ms:.2f} ms: {ratios[middle]:.4f} times as long, "
        f"{ratios[middle - margin]:.4f} to {ratios[middle + margin]:.4f} with 95% confidence"
    )


if __name__ == "__main__":
    main()
