"""Exits while daemon threads are held all along the shim's reading of their frames."""

import ctypes
import itertools
import sys
import threading

import gpulib

EACH_OF_THE_FIRST = 64

helper = ctypes.CDLL(sys.argv[1])
helper.await_hold.restype = ctypes.c_bool
stride = int(sys.argv[2])


def call_held(steps):
    gpulib.join()
    gpulib.driver.cuCtxSynchronize()  # defines this function's names, which takes a lock
    helper.call_held(gpulib.driver.cuCtxSynchronize, steps)


gpulib.start()
helper.prepare()
for steps in itertools.chain(range(EACH_OF_THE_FIRST), itertools.count(EACH_OF_THE_FIRST, stride)):
    threading.Thread(target=call_held, args=(steps,), daemon=True).start()
    if not helper.await_hold():
        break
