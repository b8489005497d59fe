"""A small transformer, and tokens to train it on."""

import own_clock
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

VOCABULARY = 1000
TOKENS = own_clock.size(128, 8)


class Transformer(nn.Module):
    def __init__(self, width: int = own_clock.size(256, 8)) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True) for _ in range(4)
        )
        self.head = nn.Linear(width, VOCABULARY)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        hidden = self.embedding(tokens)
        for layer in self.layers:
            hidden = layer(hidden)
        return nn.functional.cross_entropy(self.head(hidden).flatten(0, 1), tokens.flatten())


def batches(count: int, batch: int = 16, pin: bool = False) -> DataLoader:
    tokens = torch.randint(VOCABULARY, (count * batch, TOKENS))
    return DataLoader(TensorDataset(tokens), batch, pin_memory=pin and own_clock.DEVICE == "cuda")
