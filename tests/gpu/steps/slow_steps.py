"""Trains for 200 steps. With `planted`, some of them are slow, each for another reason. With
`ahead`, only each twentieth step waits for the GPU. With `tiny`, it runs on the CPU."""

import gc
import sys
import tempfile
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

STEPS = 200
BATCH = 4
IS_TINY = "tiny" in sys.argv
DEVICE = "cpu" if IS_TINY else "cuda"
WIDTH = 8 if IS_TINY else 2048
SPIN_CYCLES = 10_000_000
PLANTED = {"gc": 40, "compile": 65, "checkpoint": 90, "batch": 115, "alloc": 140, "kernel": 165}


def is_planted(kind, step):
    return "planted" in sys.argv and step == PLANTED[kind]


class Rows(Dataset):
    def __len__(self):
        return STEPS * BATCH

    def __getitem__(self, index):
        if index % BATCH == 0 and is_planted("batch", index // BATCH):
            time.sleep(0.3)
        return torch.ones(WIDTH)


@torch.compile(backend="aot_eager", dynamic=False)
def loss_of(outputs, terms):
    for _ in range(terms):
        outputs = outputs.sin() + 1
    return outputs.square().mean()


def main(folder):
    model = nn.Sequential(*(nn.Linear(WIDTH, WIDTH) for _ in range(8))).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    gc.disable()
    objects = [[] for _ in range(1_000_000)]
    loader = DataLoader(Rows(), BATCH, pin_memory=not IS_TINY)
    for step, rows in enumerate(loader):
        outputs = model(rows.to(DEVICE, non_blocking=True))
        loss = loss_of(outputs, 20 if is_planted("compile", step) else 1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if not IS_TINY:
            torch.cuda._sleep(SPIN_CYCLES * (50 if is_planted("kernel", step) else 1))
        if is_planted("gc", step):
            gc.collect()
        if is_planted("checkpoint", step):
            torch.save(model.state_dict(), f"{folder}/model.pt")
        if is_planted("alloc", step):
            torch.empty(1 << 29, dtype=torch.uint8, pin_memory=not IS_TINY)
        if step % 20 == 19 or "ahead" not in sys.argv:
            loss.item()
    del objects


with tempfile.TemporaryDirectory() as scratch:
    main(scratch)
