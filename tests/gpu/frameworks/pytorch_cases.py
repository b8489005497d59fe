"""PyTorch and Triton. In each case the GPU works for 0.1 s or more while one line waits."""

import time

import runner
import torch
import triton
import triton.language as tl

SLEEP_CYCLES = 400_000_000


def random_matrix(size):
    torch.manual_seed(size)
    return torch.randn(size, size, device="cuda")


def item():
    matrix = random_matrix(512)
    total = (matrix @ matrix).sum()
    torch.cuda._sleep(SLEEP_CYCLES)  # item launches
    return total.item()  # item waits


def nonzero():
    positive = random_matrix(512) > 0
    torch.cuda._sleep(SLEEP_CYCLES)  # nonzero launches
    indices = torch.nonzero(positive)  # nonzero waits
    return runner.digest(indices.cpu().numpy())


def backward():
    weights = random_matrix(12288).requires_grad_()
    loss = (weights @ weights).square().mean()
    torch.cuda.synchronize()
    loss.backward()
    return runner.digest(weights.grad[0].cpu().numpy())  # backward waits


def wave(x):  # compiled begins
    return torch.sin(x) * 1.5 + 0.25  # compiled computes


def compiled():
    fused_wave = torch.compile(wave)
    x = random_matrix(16384)
    for _ in range(300):
        x = fused_wave(x)
    return runner.digest(x[0].cpu().numpy())  # compiled waits


def graph():
    matrix = random_matrix(512)
    doubled = matrix * 2
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        torch.cuda._sleep(SLEEP_CYCLES)
        doubled.mul_(2)
    captured.replay()  # graph launches
    return runner.digest(doubled.cpu().numpy())  # graph waits


def loader():
    rows = torch.arange(4096.0).reshape(64, 64)
    totals = []
    for batch in torch.utils.data.DataLoader(rows, batch_size=32, num_workers=2, pin_memory=True):
        total = batch.cuda(non_blocking=True).sqrt().sum()
        torch.cuda._sleep(SLEEP_CYCLES // 2)  # loader launches
        totals.append(total.item())  # loader waits
    return totals


@triton.jit
def iterate_in_triton(values, steps, COUNT: tl.constexpr):
    places = values + tl.arange(0, COUNT)
    x = tl.load(places)
    for _ in range(steps):
        x = x * -0.9999999 + 0.5
    tl.store(places, x)


def triton_kernel():
    values = random_matrix(8)
    iterate_in_triton[(1,)](values, 60_000_000, COUNT=64)  # triton_kernel launches
    return runner.digest(values.cpu().numpy())  # triton_kernel waits


def profiler():
    """Returns how many of its long kernels torch.profiler saw on the GPU."""
    total = random_matrix(512).sum()
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        torch.cuda._sleep(SLEEP_CYCLES)  # profiler launches
        total.item()  # profiler waits
        time.sleep(0.1)  # profiler idles
        total.item()
    on_gpu = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    return sum("spin_kernel" in event.name for event in on_gpu)


if __name__ == "__main__":
    # A failed capture can spoil what follows it, and the profiler stays attached.
    runner.run(item, nonzero, backward, loader, triton_kernel, compiled, graph, profiler)
