"""Trains at batch sizes from launch-bound to GPU-bound, each in an NVTX range of its name."""

import torch

BATCHES = {"small": 8, "medium": 1024, "large": 4096}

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


for name, size in BATCHES.items():
    batch = torch.randn(size, 32, 128, device="cuda")
    train(batch, 2)
    with torch.cuda.nvtx.range(name):
        train(batch, 15)
