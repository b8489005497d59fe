"""Trains a small transformer with Lightning, and logs the loss and the gradients' norm each step.

stallblame run -- python examples/train.py
stallblame run -- python examples/train.py --fixed
"""

import argparse
import time

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import nn
from torch.utils.data import DataLoader

VOCABULARY = 8192
WIDTH = 768
LAYERS = 12
SEQUENCE_TOKENS = 256
WARM_UP_STEPS = 10


class Denoiser(lightning.LightningModule):
    """Learns to restore tokens that were blanked out."""

    def __init__(self, fixed: bool) -> None:
        super().__init__()
        self.fixed = fixed
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Parameter(torch.zeros(SEQUENCE_TOKENS, WIDTH))
        layer = nn.TransformerEncoderLayer(WIDTH, 12, 4 * WIDTH, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, LAYERS, enable_nested_tensor=False)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def training_step(self, tokens: torch.Tensor) -> torch.Tensor:
        blanked = tokens * (torch.rand(tokens.shape, device=self.device) > 0.15)
        hidden = self.encoder(self.embedding(blanked) + self.positions)
        loss = nn.functional.cross_entropy(self.head(hidden).flatten(0, 1), tokens.flatten())
        self.log("loss", loss)
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        gradients = [parameter.grad for parameter in self.parameters()]
        if self.fixed:
            # The norm stays on the GPU until someone reads it.
            self.log("gradient_norm", nn.utils.get_total_norm(gradients))
        else:
            squares = 0.0
            for gradient in gradients:
                squares += gradient.norm().item() ** 2
            self.log("gradient_norm", squares**0.5)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=1e-4)


class Throughput(lightning.Callback):
    """Times the steps after the warm-up, inside the NVTX range "steady"."""

    def on_train_batch_start(self, trainer: lightning.Trainer, *_: object) -> None:
        if trainer.global_step == WARM_UP_STEPS:
            torch.cuda.synchronize()
            torch.cuda.nvtx.range_push("steady")
            self.start = time.perf_counter()

    def on_train_end(self, trainer: lightning.Trainer, *_: object) -> None:
        torch.cuda.synchronize()
        seconds = time.perf_counter() - self.start
        torch.cuda.nvtx.range_pop()
        metrics = [f"{name} {value:.3f}" for name, value in trainer.callback_metrics.items()]
        print(f"{(trainer.global_step - WARM_UP_STEPS) / seconds:.2f} steps/s;", ", ".join(metrics))


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small transformer on random tokens.")
    parser.add_argument("--fixed", action="store_true", help="keep the gradients' norm on the GPU")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--steps", type=int, default=100, help="after the warm-up")
    options = parser.parse_args()

    torch.manual_seed(0)
    sequences = (WARM_UP_STEPS + options.steps) * options.batch
    tokens = torch.randint(1, VOCABULARY, (sequences, SEQUENCE_TOKENS))
    trainer = lightning.Trainer(
        accelerator="cuda",
        devices=1,
        precision="bf16-mixed",
        max_epochs=1,
        callbacks=[Throughput()],
        # Else Lightning starts MPI, where mpi4py is installed, to look for a job.
        plugins=[LightningEnvironment()],
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    trainer.fit(Denoiser(options.fixed), DataLoader(tokens, options.batch, pin_memory=True))


if __name__ == "__main__":
    main()
