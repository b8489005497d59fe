"""Waits under a native frame, of the library that is named on the command line."""

import ctypes
import sys

import gpulib


@ctypes.CFUNCTYPE(ctypes.c_int)
def step():
    gpulib.launch("only", 150)
    return gpulib.fetch()  # waits


gpulib.start()
ctypes.CDLL(sys.argv[1]).relay(step)  # relays
