"""A launch-bound training step, timed on request so that several processes can take turns.

For each line on the socket it runs some steps, and answers with the median step's milliseconds.
"""

import contextlib
import socket
import statistics
import sys
import time
from typing import Any

import torch

STEPS_PER_TURN = 3
WARM_UP_STEPS = 5


def main(address: str, with_profiler: bool) -> None:
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(8, 32, 128, device="cuda")

    def timed_step_ms() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()
        return (time.perf_counter() - start) * 1e3

    def profiler() -> Any:
        only_gpu = [torch.profiler.ProfilerActivity.CUDA]
        return torch.profiler.profile(activities=only_gpu)

    for _ in range(WARM_UP_STEPS):
        timed_step_ms()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        for _ in connection.makefile():
            with profiler() if with_profiler else contextlib.nullcontext():
                step_ms = statistics.median(timed_step_ms() for _ in range(STEPS_PER_TURN))
            connection.sendall(f"{step_ms}\n".encode())


if __name__ == "__main__":
    main(sys.argv[1], with_profiler=sys.argv[2] == "torch.profiler")
