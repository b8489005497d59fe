"""Trains a small Llama with the Hugging Face Trainer, on documents that are tokenized as they are
read. The fix gives the Trainer's loader workers."""

import random
import string
import tempfile
from typing import Any

import tokenizers
import torch
import turns
from torch.utils.data import Dataset
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainingArguments

VOCABULARY = 4096
TOKENS = turns.size(512, 16)
BATCH = turns.size(16, 2)
WARM_UP_STEPS = 3
STEPS = turns.size(30, 3)
WORKERS = turns.size(8, 1)
CONFIG = LlamaConfig(
    vocab_size=VOCABULARY,
    hidden_size=turns.size(768, 48),
    intermediate_size=turns.size(2048, 64),
    num_hidden_layers=turns.size(6, 1),
    num_attention_heads=12,
    use_cache=False,
)


class Documents(Dataset):
    def __init__(self) -> None:
        random.seed(0)
        letters = string.ascii_lowercase
        words = ["".join(random.choices(letters, k=random.randint(2, 9))) for _ in range(5000)]
        self.texts = [" ".join(random.choices(words, k=3000)) for _ in range(32)]
        self.tokenizer = tokenizers.ByteLevelBPETokenizer()
        self.tokenizer.train_from_iterator(self.texts, VOCABULARY, show_progress=False)

    def __len__(self) -> int:
        return (WARM_UP_STEPS + STEPS) * BATCH

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        tokens = self.tokenizer.encode(self.texts[index % len(self.texts)]).ids[:TOKENS]
        return {"input_ids": torch.tensor(tokens), "labels": torch.tensor(tokens)}


class Timing(TrainerCallback):
    def on_step_end(self, args: object, state: Any, control: object, **others: Any) -> None:
        if state.global_step == WARM_UP_STEPS:
            others["model"].lm_head.weight[0, 0].item()
            turns.begin_timing()
        if state.global_step == WARM_UP_STEPS + STEPS:
            others["model"].lm_head.weight[0, 0].item()
            turns.end_timing()


def main(folder: str) -> None:
    documents = Documents()
    model = LlamaForCausalLM(CONFIG)

    turns.begin_using_gpu()
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=BATCH,
        num_train_epochs=1,
        dataloader_num_workers=0 if turns.IS_SLOW else WORKERS,
        bf16=turns.DEVICE == "cuda",
        use_cpu=turns.DEVICE == "cpu",
        logging_steps=10,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    Trainer(model, arguments, train_dataset=documents, callbacks=[Timing()]).train()


with tempfile.TemporaryDirectory() as scratch:
    main(scratch)
