"""Lightning's Trainer: a sanity check, then three epochs with a validation after each.

accumulate  two batches for each step of the optimizer
"""

import tempfile
from typing import Any

import blocks
import lightning
import own_clock
import torch

BATCHES_PER_STEP = 2 if own_clock.wants("accumulate") else 1


class Learner(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.model = blocks.Transformer()

    def training_step(self, batch: Any, index: int) -> torch.Tensor:
        loss = self.model(batch[0])
        self.log("loss", loss)
        return loss

    def validation_step(self, batch: Any, index: int) -> None:
        self.log("validation_loss", self.model(batch[0]))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), 1e-4)

    def on_train_start(self) -> None:
        own_clock.begin()

    def on_train_batch_end(self, outputs: Any, batch: Any, index: int) -> None:
        if (index + 1) % BATCHES_PER_STEP == 0:
            own_clock.end_step()


own_clock.wait_for_turn()
with tempfile.TemporaryDirectory() as folder:
    trainer = lightning.Trainer(
        default_root_dir=folder,
        accelerator=own_clock.DEVICE,
        devices=1,
        max_epochs=3,
        accumulate_grad_batches=BATCHES_PER_STEP,
        log_every_n_steps=10,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Learner(), blocks.batches(own_clock.size(40, 4)), blocks.batches(8))
