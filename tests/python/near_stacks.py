"""Waits again and again under stacks that differ in one line alone, far from the call."""

import gpulib

SOURCE = "lambda depth: descend(depth - 1) if depth else gpulib.synchronize()"
descend = eval(compile(SOURCE, "/library/descend.py", "eval"))


def take_turns():
    for turn in range(60):
        descend(20)  # each turn
        if turn % 2:
            descend(20)  # each second turn
        if turn % 3 == 0:
            descend(20)  # each third turn


gpulib.start()
take_turns()
