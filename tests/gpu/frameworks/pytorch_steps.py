"""Trains at batch sizes from launch-bound to GPU-bound, each in an NVTX range of its name."""

import torch

# Sizes and steps. In the long runs, short launches come to share their marks.
RUNS = {
    "small": (8, 15),
    "medium": (1024, 15),
    "large": (4096, 15),
    "small, long": (8, 250),
    "modest, long": (256, 250),
}

layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6).cuda()
optimizer = torch.optim.AdamW(model.parameters())


def train(batch, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()


for name, (size, steps) in RUNS.items():
    batch = torch.randn(size, 32, 128, device="cuda")
    train(batch, 2)
    with torch.cuda.nvtx.range(name):
        train(batch, steps)
