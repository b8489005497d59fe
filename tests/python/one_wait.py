"""One kernel, and one copy that waits for it."""

import gpulib


def step():
    gpulib.launch("only", 150)  # launches
    gpulib.fetch()  # waits


gpulib.start()
step()  # steps
