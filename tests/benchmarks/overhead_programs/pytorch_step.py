"""PyTorch's workloads for workers.py. A turn is one step, or two generated tokens."""

import contextlib
import ctypes
import functools
import itertools
import os
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

PRODUCTS = 20
TOKENS_IN_TURN = 2
WARM_UP_TURNS = 6
SWITCH = os.environ.get("PARTS_OFF_ADDRESS")


class Turns:
    def __init__(self, parts_off: list[int], range_name: str = "") -> None:
        self.parts_off = parts_off
        self.range_name = range_name
        self.range: int | None = None
        self.begins_s: list[float] = []

    def begin_next(self) -> bool:
        """Ends the turn that is under way, and returns whether another follows."""
        index = len(self.begins_s)
        self.begins_s.append(time.perf_counter())
        if self.range is not None:
            torch.cuda.nvtx.range_end(self.range)
            self.range = None
        if index == len(self.parts_off):
            return False
        if SWITCH:
            ctypes.c_uint.from_address(int(SWITCH, 16)).value = self.parts_off[index]
        if self.range_name and not self.parts_off[index]:
            self.range = torch.cuda.nvtx.range_start(self.range_name)
        return True


Work = Callable[[Turns], object]


def in_turns(step: Callable[[], object]) -> Work:
    def work(turns: Turns) -> None:
        while turns.begin_next():
            step()

    return work


def training_step() -> Work:
    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(8, 32, 128, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()

    return in_turns(step)


def products() -> Work:
    matrix = torch.randn(2048, 2048, device="cuda")

    def step() -> None:
        for _ in range(PRODUCTS):
            product = matrix @ matrix
        product[0, 0].item()

    return in_turns(step)


def small_llama() -> Any:
    import transformers  # here, so that the other workloads need not wait for it

    # cuDNN's attention would plan anew for each length.
    torch.backends.cuda.enable_cudnn_sdp(False)
    config = transformers.LlamaConfig(
        vocab_size=4096,
        hidden_size=768,
        intermediate_size=2048,
        num_hidden_layers=6,
        num_attention_heads=12,
    )
    with torch.device("cuda"):
        return transformers.LlamaForCausalLM(config)


def generate() -> Work:
    model = small_llama().to(torch.bfloat16).eval()
    model.generation_config.eos_token_id = None
    prompts = torch.randint(3, 4096, (4, 32), device="cuda")
    options = {"attention_mask": torch.ones_like(prompts), "do_sample": False, "pad_token_id": 0}

    def work(turns: Turns) -> None:
        def between_tokens(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            if (tokens.shape[1] - prompts.shape[1]) % TOKENS_IN_TURN == 0:
                turns.begin_next()
            return scores

        count = len(turns.parts_off) * TOKENS_IN_TURN + 1
        model.generate(prompts, max_new_tokens=count, logits_processor=[between_tokens], **options)

    return work


def trainer() -> Work:
    import transformers

    class Timing(transformers.TrainerCallback):
        turns: Turns

        def on_step_end(self, _: object, state: object, control: Any, **others: object) -> None:
            """The first step sets things up, and belongs to no turn."""
            control.should_training_stop = not self.turns.begin_next()

    timing = Timing()
    tokens = torch.randint(3, 4096, (16 * 200, 512))
    arguments = transformers.TrainingArguments(
        tempfile.mkdtemp(dir=Path(os.environ["TURNS"]).parent),
        per_device_train_batch_size=16,
        num_train_epochs=1,
        bf16=True,
        logging_strategy="no",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    rows = [{"input_ids": row, "labels": row} for row in tokens]
    run = transformers.Trainer(small_llama(), arguments, train_dataset=rows, callbacks=[timing])

    def work(turns: Turns) -> None:
        timing.turns = turns
        run.train()

    return work


WORKS = {"step": training_step, "products": products, "generate": generate, "trainer": trainer}


@functools.cache
def keep_to_one_core() -> None:
    """A step that moves between cores varies by more than a part costs."""
    cores = sorted(os.sched_getaffinity(0))
    for task in Path("/proc/self/task").iterdir():
        if int(task.name) == os.getpid() or "autograd" in (task / "comm").read_text():
            os.sched_setaffinity(int(task.name), {cores[os.getpid() % len(cores)]})


def main(tool: str, names: list[str]) -> None:
    def profiler() -> Any:
        only_gpu = [torch.profiler.ProfilerActivity.CUDA]
        return torch.profiler.profile(activities=only_gpu)

    torch.manual_seed(0)
    works = {name: WORKS[name]() for name in names}
    for work in works.values():
        work(Turns([0] * WARM_UP_TURNS))
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ["TURNS"])
        for line in connection.makefile():
            name, manner, *parts_off = line.split()
            turns = Turns(list(map(int, parts_off)), name if manner == "range" else "")
            if tool == "parts":
                keep_to_one_core()
            with profiler() if tool == "torch.profiler" else contextlib.nullcontext():
                works[name](turns)
            turns_ms = [(end - start) * 1e3 for start, end in itertools.pairwise(turns.begins_s)]
            connection.sendall(f"{' '.join(map(str, turns_ms))}\n".encode())


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
