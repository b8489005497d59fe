"""Trains a ResNet-50 on JPEG files, and saves it now and then. The fix gives the loader workers."""

import tempfile
from pathlib import Path

import numpy
import timm
import torch
import turns
from PIL import Image
from timm.data import create_transform
from torch.utils.data import DataLoader, Dataset

FILES = turns.size(48, 4)
BATCH = turns.size(32, 2)
WARM_UP_STEPS = 3
STEPS = turns.size(30, 3)
STEPS_PER_CHECKPOINT = turns.size(15, 2)
WORKERS = turns.size(12, 1)


class Photos(Dataset):
    def __init__(self, folder: Path) -> None:
        self.paths = [folder / f"{number}.jpg" for number in range(FILES)]
        self.transform = create_transform(
            turns.size(224, 64), is_training=True, use_prefetcher=True
        )
        random = numpy.random.default_rng(0)
        for path in self.paths:
            coarse = Image.fromarray(random.integers(0, 256, (120, 160, 3), dtype=numpy.uint8))
            coarse.resize((640, 480)).save(path, quality=90)

    def __len__(self) -> int:
        return (WARM_UP_STEPS + STEPS) * BATCH

    def __getitem__(self, index: int) -> tuple[numpy.ndarray, int]:
        with Image.open(self.paths[index % FILES]) as image:
            return self.transform(image.convert("RGB")), index % 1000


def collate(samples: list[tuple[numpy.ndarray, int]]) -> tuple[numpy.ndarray, numpy.ndarray]:
    """Arrays, since workers hand tensors over in /dev/shm, which is small in a container."""
    images, labels = zip(*samples, strict=True)
    return numpy.stack(images), numpy.array(labels)


def main(folder: Path) -> None:
    workers = 0 if turns.IS_SLOW else WORKERS
    loader = DataLoader(Photos(folder), BATCH, num_workers=workers, collate_fn=collate)
    model = timm.create_model("resnet50")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    turns.begin_using_gpu()
    model.to(turns.DEVICE, memory_format=torch.channels_last)
    for step, (images, labels) in enumerate(loader, 1):
        images = torch.from_numpy(images).to(turns.DEVICE) / 255
        images = images.contiguous(memory_format=torch.channels_last)
        labels = torch.from_numpy(labels).to(turns.DEVICE)
        with torch.autocast(turns.DEVICE, torch.bfloat16, enabled=turns.DEVICE == "cuda"):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % STEPS_PER_CHECKPOINT == 0:
            torch.save(model.state_dict(), folder / "checkpoint.pt")
        if step == WARM_UP_STEPS:
            loss.item()
            turns.begin_timing()
        if step == WARM_UP_STEPS + STEPS:
            loss.item()
            turns.end_timing()


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))
