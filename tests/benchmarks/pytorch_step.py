"""A launch-bound training step and a GPU-bound loop, timed on request so that several processes
can take turns.

A line on the socket names one. It runs a few times, and the answer is its mean in milliseconds.
A median would hide what comes now and then, such as a sample.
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
PRODUCTS = 20


def main(address: str, with_profiler: bool) -> None:
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(8, 32, 128, device="cuda")
    matrix = torch.randn(2048, 2048, device="cuda")

    def timed_step_ms() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()
        return (time.perf_counter() - start) * 1e3

    def timed_products_ms() -> float:
        start = time.perf_counter()
        for _ in range(PRODUCTS):
            product = matrix @ matrix
        product[0, 0].item()
        return (time.perf_counter() - start) * 1e3

    def profiler() -> Any:
        only_gpu = [torch.profiler.ProfilerActivity.CUDA]
        return torch.profiler.profile(activities=only_gpu)

    for _ in range(WARM_UP_STEPS):
        timed_step_ms()
    timed_products_ms()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        for line in connection.makefile():
            timed_ms = timed_products_ms if line == "products\n" else timed_step_ms
            with profiler() if with_profiler else contextlib.nullcontext():
                step_ms = statistics.mean(timed_ms() for _ in range(STEPS_PER_TURN))
            connection.sendall(f"{step_ms}\n".encode())


if __name__ == "__main__":
    main(sys.argv[1], with_profiler=sys.argv[2] == "torch.profiler")
