"""Calls CUDA from a destructor, while the interpreter is finalising."""

import os

import gpulib


class Buffer:
    def __del__(self, synchronize=gpulib.driver.cuStreamSynchronize, write=os.write):
        write(1, b"destructor got %d\n" % synchronize(None))


gpulib.start()
buffer = Buffer()
