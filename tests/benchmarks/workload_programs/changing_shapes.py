"""Runs a compiled model on sequences of several lengths, each of which it compiles anew. The fix
compiles it once, for any length."""

from collections.abc import Callable

import torch
import torch._inductor.compile_fx  # now, while other processes import too
import turns
from torch import nn

WIDTH = turns.size(1024, 16)
FIRST_LENGTH = 96
# Dynamo gives up on a function after eight versions of it.
LENGTHS = range(128, turns.size(512, 256), 64)
BATCHES_PER_LENGTH = turns.size(50, 2)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        return hidden + self.down(nn.functional.gelu(self.up(self.norm(hidden))))


def score(model: Callable[[torch.Tensor], torch.Tensor], length: int) -> float:
    batch = torch.randn(turns.size(32, 2), length, WIDTH, device=turns.DEVICE, dtype=torch.bfloat16)
    for _ in range(BATCHES_PER_LENGTH):
        hidden = model(batch)
    return hidden.mean().item()


@torch.no_grad()
def main() -> None:
    blocks = nn.Sequential(*(Block() for _ in range(3))).to(torch.bfloat16).eval()

    turns.begin_using_gpu()
    model = torch.compile(blocks.to(turns.DEVICE), dynamic=not turns.IS_SLOW)
    score(model, FIRST_LENGTH)
    turns.begin_timing()
    for length in LENGTHS:
        score(model, length)
    turns.end_timing()


main()
