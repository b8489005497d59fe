"""A plain PyTorch loop: three epochs with an evaluation after each, and a log line each tenth step.

accumulate  four batches for each step of the optimizer
ahead       a model so large that the host runs ahead, and nothing that waits for the GPU
graph       each step is one launch of a graph
ranges      NVTX ranges around each epoch, step and part of a step
operators   an NVTX range around each operator
"""

import contextlib
from collections.abc import Callable

import blocks
import own_clock
import torch
import torch._dynamo  # now, and not in its turn
from own_clock import DEVICE, wants

EPOCHS = 3
STEPS_PER_EPOCH = own_clock.size(20 if wants("accumulate") else 40, 3)
BATCHES_PER_STEP = 4 if wants("accumulate") else 1
BATCH = 64 if wants("ahead") else 16

model = blocks.Transformer(1024) if wants("ahead") else blocks.Transformer()
own_clock.wait_for_turn()
model.to(DEVICE)
optimizer = torch.optim.AdamW(model.parameters(), 1e-4, capturable=wants("graph"))


def named(name: str) -> contextlib.AbstractContextManager:
    return torch.cuda.nvtx.range(name) if wants("ranges") else contextlib.nullcontext()


def learn(tokens: torch.Tensor, updates: bool = True) -> torch.Tensor:
    with named("forward"):
        loss = model(tokens)
    with named("backward"):
        loss.backward()
    if updates:
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return loss


def captured() -> Callable[..., torch.Tensor]:
    held = torch.zeros(BATCH, blocks.TOKENS, dtype=torch.long, device=DEVICE)
    with torch.cuda.stream(torch.cuda.Stream()):
        learn(held)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = learn(held)

    def replay(tokens: torch.Tensor, updates: bool) -> torch.Tensor:
        held.copy_(tokens)
        graph.replay()
        return loss

    return replay


@torch.no_grad()
def evaluate() -> float:
    losses = [model(tokens.to(DEVICE)) for (tokens,) in blocks.batches(8, BATCH)]
    return torch.stack(losses).mean().item()


def main() -> None:
    take = captured() if wants("graph") else learn
    loader = blocks.batches(STEPS_PER_EPOCH * BATCHES_PER_STEP, BATCH, pin=wants("ahead"))
    own_clock.begin()
    for epoch in range(EPOCHS):
        with named(f"epoch {epoch}"):
            for number, (tokens,) in enumerate(loader, 1):
                updates = number % BATCHES_PER_STEP == 0
                with named(f"step {number}"):
                    loss = take(tokens.to(DEVICE, non_blocking=wants("ahead")), updates)
                if number % (10 * BATCHES_PER_STEP) == 0 and not wants("ahead"):
                    print(f"loss {loss.item():.3f}")
                if updates:
                    own_clock.end_step()
        print(f"evaluation {evaluate():.3f}")


with torch.autograd.profiler.emit_nvtx(enabled=wants("operators")):
    main()
