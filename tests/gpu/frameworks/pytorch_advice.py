"""Habits and library calls in PyTorch, each on a line of its own, for test_pytorch_advice.py."""

import io
import os
import time

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch
import triton
import triton.language as tl

CYCLES = 4_000_000
x = torch.rand(1 << 22, device="cuda")


def in_steps(action, steps=20):
    """The host and the GPU work by turns, so that any wait in the action is costly."""
    for _ in range(steps):
        time.sleep(0.002)
        torch.cuda._sleep(CYCLES)
        action()
    torch.cuda.current_stream().synchronize()


@triton.autotune([triton.Config({"block": block}) for block in (256, 1024)], ["count"], rep=5)
@triton.jit
def double(values, out, count, block: tl.constexpr):
    places = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + places, 2 * tl.load(values + places, places < count), places < count)


def tune_triton():
    out = torch.empty_like(x)
    for count in range(1 << 20, (1 << 20) + 160, 16):
        double[(count // 256 + 1,)](x, out, count)  # triton


def tune_cudnn():
    torch.backends.cudnn.benchmark = True
    layer = torch.nn.Conv2d(32, 32, 3, device="cuda")
    for height in range(100, 140, 2):
        layer(torch.ones(8, 32, height, 128, device="cuda"))  # cudnn


def refill():
    torch.ones(1 << 25, device="cuda")
    torch.cuda.empty_cache()  # empty_cache


def follow_download_advice():
    """Prints whether the advised form reads what the plain one does."""
    torch.cuda._sleep(20 * CYCLES)
    result = x + 1
    advised = torch.empty_like(result, device="cpu", pin_memory=True).copy_(result)
    print("advice holds:", advised[-1].item() == result[-1].item())


matrix = torch.eye(64, device="cuda")
with torch.no_grad():
    tune_cudnn()
    tune_triton()
    in_steps(refill)
    in_steps(lambda: x.cpu())  # download
    in_steps(lambda: torch.save(x, io.BytesIO()))  # save
    in_steps(lambda: x[x > 0.5])  # mask
    in_steps(lambda: torch.linalg.inv(matrix))  # inverse
    in_steps(lambda: torch.linalg.eigvalsh(matrix))  # eigenvalues
    in_steps(lambda: x[0].item())  # item
    follow_download_advice()
