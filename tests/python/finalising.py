"""Exits while daemon threads call CUDA, and calls it from a destructor after Python freed them."""

import os
import sys
import threading
import time

import gpulib


def keep_calling():
    gpulib.join()
    while True:
        gpulib.synchronize()


class Buffer:
    def __del__(self, synchronize=gpulib.driver.cuStreamSynchronize, write=os.write):
        write(1, b"destructor got %d\n" % synchronize(None))


gpulib.start()
# The daemon threads keep this module alive, but not sys.
sys.buffer = Buffer()
for _ in range(4):
    threading.Thread(target=keep_calling, daemon=True).start()
time.sleep(0.05)
