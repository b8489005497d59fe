"""Trains a transformer under torch.profiler, and prints where that says each backward kernel came
from: a list of [kernel, forward line, forward operator, nanoseconds].

The profiler links a backward operator to a forward one by a sequence number. A trace function
notes which line of this file was running as each number was given out.
"""

import bisect
import json
import sys

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS, LENGTH, WORDS, STEPS = 512, 8, 256, 4096, 3


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.attend, self.project = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        y = self.norms[0](x)
        y = self.attend(y)
        parts = y.view(-1, LENGTH, 3, HEADS, WIDTH // HEADS).permute(2, 0, 3, 1, 4).unbind()
        y = functional.scaled_dot_product_attention(*parts, is_causal=True)
        x = x + self.project(y.transpose(1, 2).reshape(x.shape))
        y = self.up(self.norms[1](x))
        y = functional.dropout(functional.gelu(y), 0.1)
        return x + self.down(y)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(WORDS, WIDTH)
        self.places = nn.Parameter(torch.zeros(2 * LENGTH, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(4)))
        self.library_layer = nn.TransformerEncoderLayer(WIDTH, HEADS, batch_first=True)

    def forward(self, tokens):
        x = self.words(tokens)
        x = x + self.places[:LENGTH]
        x = self.blocks(x)
        x = self.library_layer(x)
        scores = x @ self.words.weight.T
        return functional.cross_entropy(scores.flatten(0, 1), tokens.flatten())


numbers, lines = [], []


def trace(frame, event, _):
    if frame.f_code.co_filename != __file__:
        return None
    while event == "return" and (frame := frame.f_back) and frame.f_code.co_filename != __file__:
        continue
    numbers.append(torch.autograd._get_sequence_nr())
    lines.append(frame.f_lineno)
    return trace


def train(model, tokens):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(STEPS):
        sys.settrace(trace)
        with torch.autocast(tokens.device.type, torch.bfloat16):
            loss = model(tokens)
        sys.settrace(None)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    loss.item()


def links(events):
    # Operators that make no node show the next one's number, so the last to begin made it.
    forward = {e.sequence_nr: e.name for e in events if e.name.startswith("aten::")}
    for event in events:
        node = event
        while node and not node.name.startswith("autograd::engine::evaluate_function"):
            node = node.cpu_parent
        for kernel in event.kernels if node else []:
            number = node.sequence_nr
            is_linked = number >= 0
            line = lines[bisect.bisect_right(numbers, number) - 1] if is_linked else None
            yield [kernel.name, line, forward[number] if is_linked else None, kernel.duration * 1e3]


device = sys.argv[1] if sys.argv[1:] else "cuda"
model = Model().to(device)
with torch.profiler.profile() as profile:
    train(model, torch.randint(WORDS, (16, LENGTH), device=device))
print(json.dumps(list(links(sorted(profile.events(), key=lambda e: e.time_range.start)))))
