"""in_turn.py FILE SCRIPT ARGUMENTS: imports PyTorch, and runs a script while it has FILE locked."""

import fcntl
import runpy
import sys

import torch

# Compiling for the first time imports for seconds, which need not hold another process up.
torch.compile(lambda values: values.sin(), backend="aot_eager")(torch.ones(1, requires_grad=True))

with open(sys.argv[1], "w") as turn:
    fcntl.flock(turn, fcntl.LOCK_EX)
    del sys.argv[:2]
    runpy.run_path(sys.argv[0], run_name="__main__")
