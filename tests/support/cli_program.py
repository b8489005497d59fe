"""A CUDA program for the command's tests. Each argument is a step, as NAME or NAME=NUMBER."""

import ctypes
import functools
import os
import signal
import sys
import time

COMMAND = [sys.executable, __file__]
VERDICT = "for kernel busy"
# On a virtual machine each waking may be charged with stolen time, which would end a loop.
POLL_INTERVAL_S = 0.25
SLEEP_SLICE_S = 0.5


def call(name, *arguments):
    assert getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments) == 0, name


@functools.cache
def kernel():
    context, module, function = (ctypes.c_void_p() for _ in range(3))
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), b"any image")
    call("cuModuleGetFunction", ctypes.byref(function), module, b"busy")
    return function


def launch(ns):
    duration = ctypes.c_uint64(ns)
    parameters = (ctypes.c_void_p * 2)(ctypes.addressof(duration), None)
    call("cuLaunchKernel", kernel(), 1, 1, 1, 32, 1, 1, 0, None, parameters, None)


def stall(ms=200):
    launch(ms * 1_000_000)
    call("cuCtxSynchronize")


def chatter(count):
    """Fills segments."""
    kernel()
    synchronize = ctypes.CDLL("libcuda.so.1").cuStreamSynchronize
    for _ in range(count):
        synchronize(None)


def poll(until_ready):
    query = ctypes.CDLL("libcuda.so.1").cuStreamQuery
    while query(None) and until_ready:
        time.sleep(POLL_INTERVAL_S)


def poll_two():
    """Asks about an idle stream too, on each turn."""
    idle = ctypes.c_void_p()
    call("cuStreamCreate", ctypes.byref(idle), 1)
    query = ctypes.CDLL("libcuda.so.1").cuStreamQuery
    while query(idle) or query(None):
        time.sleep(POLL_INTERVAL_S)


def sleep(ms):
    """In slices: Python leaves a signal that comes just before a sleep unhandled until its end."""
    deadline = time.monotonic() + ms / 1000
    while (left_s := deadline - time.monotonic()) > 0:
        time.sleep(min(left_s, SLEEP_SLICE_S))


def await_room(most_packed):
    """Until `run` has packed and dropped segments, however busy the machine is."""
    while True:
        names = os.listdir(os.environ["STALLBLAME_OUTPUT"])
        unpacked, packed = (sum(n.endswith(end) for n in names) for end in (".sbr", ".sbr.zst"))
        if unpacked <= 2 and packed <= most_packed:
            return
        time.sleep(0.005)


def count_signals(number):
    """Prints how many arrive, for a while after the first, and tells of each on stderr."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [number])
    print("ready", flush=True)
    count = 0
    while signal.sigtimedwait([number], 0.5 if count else 60):
        count += 1
        print("got one", file=sys.stderr, flush=True)
    print(f"signals: {count}", flush=True)


STEPS = {
    "stall": stall,
    "launch": lambda ms: launch(ms * 1_000_000),
    "wait": lambda: print(ctypes.CDLL("libcuda.so.1").cuCtxSynchronize(), flush=True),
    "poll": poll,
    "poll-two": poll_two,
    "chatter": chatter,
    "await-room": await_room,
    "count-signals": count_signals,
    "ready": lambda: print("ready", flush=True),
    "pause": lambda: sys.stdin.readline(),
    "sleep": sleep,
    "chdir": lambda: os.chdir("/"),
    "kill": lambda number: os.kill(os.getpid(), number),
    "exit": sys.exit,
    "exit-at-once": os._exit,
}

if __name__ == "__main__":
    for step in sys.argv[1:]:
        name, *numbers = step.split("=")
        STEPS[name](*map(int, numbers))
