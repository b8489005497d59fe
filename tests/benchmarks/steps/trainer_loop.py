"""The Hugging Face Trainer on a small Llama, with an evaluation and a checkpoint now and then.

accumulate  three batches for each step of the optimizer
"""

import tempfile
from typing import Any

import own_clock
import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainingArguments

STEPS = own_clock.size(40 if own_clock.wants("accumulate") else 80, 8)
CONFIG = LlamaConfig(
    vocab_size=1000,
    hidden_size=own_clock.size(256, 16),
    intermediate_size=own_clock.size(1024, 16),
    num_hidden_layers=4,
    num_attention_heads=4,
    use_cache=False,
)


class Timing(TrainerCallback):
    def on_train_begin(self, *arguments: Any, **others: Any) -> None:
        own_clock.begin()

    def on_step_end(self, *arguments: Any, **others: Any) -> None:
        own_clock.end_step()


def documents(count: int) -> list[dict[str, torch.Tensor]]:
    rows = torch.randint(CONFIG.vocab_size, (count, own_clock.size(128, 8)))
    return [{"input_ids": row, "labels": row} for row in rows]


own_clock.wait_for_turn()
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=8,
        gradient_accumulation_steps=3 if own_clock.wants("accumulate") else 1,
        max_steps=STEPS,
        use_cpu=own_clock.DEVICE == "cpu",
        logging_steps=10,
        eval_strategy="steps",
        eval_steps=STEPS // 4,
        save_steps=STEPS // 2,
        report_to="none",
        disable_tqdm=True,
    )
    Trainer(
        LlamaForCausalLM(CONFIG),
        arguments,
        train_dataset=documents(384),
        eval_dataset=documents(48),
        callbacks=[Timing()],
    ).train()
