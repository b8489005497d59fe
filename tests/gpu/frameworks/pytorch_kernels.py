"""Runs models from launch-bound to GPU-bound, each in an NVTX range of its name."""

import torch
from torch import nn


def mlp(width, depth):
    layers = [(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width)) for _ in range(depth)]
    return nn.Sequential(*(part for layer in layers for part in layer))


def transformer(width, depth):
    layer = nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    return nn.TransformerEncoder(layer, depth)


def convolutions(channels, depth):
    layers = [
        (nn.Conv2d(channels, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.ReLU())
        for _ in range(depth)
    ]
    return nn.Sequential(*(part for layer in layers for part in layer))


def run(name, model, shape, steps, dtype=torch.float32, waits=True):
    model.to("cuda", dtype)
    batch = torch.randn(shape, device="cuda", dtype=dtype)
    optimizer = torch.optim.AdamW(model.parameters())

    def train(count):
        for _ in range(count):
            optimizer.zero_grad()
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
            if waits:
                loss.item()
        torch.cuda.synchronize()

    train(2)
    with torch.cuda.nvtx.range(name):
        train(steps)


run("small", transformer(128, 2), (8, 32, 128), 30)
run("medium", transformer(512, 4), (64, 128, 512), 20, torch.bfloat16)
run("large", transformer(1024, 4), (64, 512, 1024), 48, torch.bfloat16)
run("convolutions", convolutions(64, 4), (64, 64, 56, 56), 25)
run("queued", mlp(2048, 4), (8192, 2048), 15, waits=False)
