"""PyTorch's workloads, timed on request so that several processes can take turns.

A line on the socket names one, and may add `in a range`, or the shim's parts to switch off in each
turn. A turn is a few steps, and the answer has each turn's mean in milliseconds. A median would
hide what comes now and then, such as a sample.
"""

import contextlib
import ctypes
import functools
import itertools
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

STEPS_PER_TURN = 3
PRODUCTS = 20
NEW_TOKENS = 8
WARM_UP_TURNS = 2

# Takes what to call before each turn.
Turns = list[Callable[[], object]]
Work = Callable[[Turns], list[float]]


def in_turns(step: Callable[[], object], count: int = STEPS_PER_TURN) -> Work:
    def mean_ms(prepare: Callable[[], object]) -> float:
        prepare()
        start = time.perf_counter()
        for _ in range(count):
            step()
        return (time.perf_counter() - start) * 1e3 / count

    return lambda turns: [mean_ms(prepare) for prepare in turns]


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
    options = {"max_new_tokens": NEW_TOKENS, "do_sample": False, "pad_token_id": 0}
    mask = torch.ones_like(prompts)
    return in_turns(lambda: model.generate(prompts, attention_mask=mask, **options).tolist(), 1)


def trainer() -> Work:
    import transformers

    ends_s: list[float] = []
    waiting: Turns = []

    class Timing(transformers.TrainerCallback):
        def on_step_end(self, _: object, state: Any, control: Any, **others: object) -> None:
            """The first step sets things up, and belongs to no turn."""
            if (state.global_step - 1) % STEPS_PER_TURN:
                return
            ends_s.append(time.perf_counter())
            control.should_training_stop = not waiting
            if waiting:
                waiting.pop(0)()

    tokens = torch.randint(3, 4096, (16 * 200, 512))
    arguments = transformers.TrainingArguments(
        tempfile.mkdtemp(dir=Path(sys.argv[1]).parent),
        per_device_train_batch_size=16,
        num_train_epochs=1,
        bf16=True,
        logging_strategy="no",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    rows = [{"input_ids": row, "labels": row} for row in tokens]
    run = transformers.Trainer(small_llama(), arguments, train_dataset=rows, callbacks=[Timing()])

    def steps_ms(turns: Turns) -> list[float]:
        ends_s.clear()
        waiting[:] = turns
        run.train()
        return [(end - start) * 1e3 / STEPS_PER_TURN for start, end in itertools.pairwise(ends_s)]

    return steps_ms


WORKS = {"step": training_step, "products": products, "generate": generate, "trainer": trainer}


@functools.cache
def parts_off() -> ctypes.c_uint:
    maps = Path("/proc/self/maps").read_text().splitlines()
    first = next(line for line in maps if line.endswith("libswitchable_shim.so"))
    symbols = subprocess.check_output(["nm", first.split()[-1]], text=True).splitlines()
    offset = next(line for line in symbols if line.split()[-1].split(".")[0] == "sb_parts_off")
    return ctypes.c_uint.from_address(int(first.split("-")[0], 16) + int(offset.split()[0], 16))


def switch_off(parts: int) -> None:
    parts_off().value = parts


@functools.cache
def keep_to_one_core() -> None:
    """A step that moves between cores varies by more than a part costs."""
    cores = sorted(os.sched_getaffinity(0))
    for task in Path("/proc/self/task").iterdir():
        if int(task.name) == os.getpid() or "autograd" in (task / "comm").read_text():
            os.sched_setaffinity(int(task.name), {cores[os.getpid() % len(cores)]})


def main(address: str, tool: str, names: list[str]) -> None:
    def profiler() -> Any:
        only_gpu = [torch.profiler.ProfilerActivity.CUDA]
        return torch.profiler.profile(activities=only_gpu)

    torch.manual_seed(0)
    works = {name: WORKS[name]() for name in names}
    for work in list(works.values()) * WARM_UP_TURNS:
        work([list])
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        for line in connection.makefile():
            name, _, option = line.strip().partition(" ")
            parts = [int(word) for word in option.split() if word.isdigit()]
            turns: Turns = [functools.partial(switch_off, each) for each in parts]
            if tool == "parts":
                keep_to_one_core()
            with contextlib.ExitStack() as around:
                if tool == "torch.profiler":
                    around.enter_context(profiler())
                if option == "in a range":
                    around.callback(torch.cuda.nvtx.range_end, torch.cuda.nvtx.range_start(name))
                turns_ms = works[name](turns or [list])
            connection.sendall(f"{' '.join(map(str, turns_ms))}\n".encode())


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
