"""Launches and waits in each way that Python can come to a line. Kernels are named as the cases."""

import asyncio
import atexit
import ctypes
import threading

import gpulib

KERNEL_MS = 150


class Model:
    def __init__(self):
        gpulib.launch("constructor", KERNEL_MS)  # constructor launches
        gpulib.fetch()  # constructor waits

    def forward(self):
        def layer():
            gpulib.launch("nested", KERNEL_MS)  # nested launches

        layer()


def batches():
    while True:
        gpulib.launch("generator", KERNEL_MS)  # generator launches
        yield
        gpulib.fetch()  # generator waits
        yield


async def serve():
    gpulib.launch("coroutine", KERNEL_MS)  # coroutine launches
    await asyncio.sleep(0)
    gpulib.fetch()  # coroutine waits


def worker():
    gpulib.join()
    stream = gpulib.new_stream()
    gpulib.launch("thread", KERNEL_MS, stream)  # thread launches
    gpulib.synchronize(stream)  # thread waits


def wait_on_a_native_thread():
    libc = ctypes.CDLL(None)
    stream, thread = gpulib.new_stream(), ctypes.c_ulong()
    gpulib.launch("native", 2 * KERNEL_MS, stream)  # native launches
    libc.pthread_create(ctypes.byref(thread), None, gpulib.driver.cuStreamSynchronize, stream)
    libc.pthread_join(thread, None)


def recurse(depth):
    if depth:
        return recurse(depth - 1)
    gpulib.launch("deep", KERNEL_MS)  # deep launches
    return gpulib.fetch()  # deep waits


def at_exit():
    gpulib.launch("atexit", KERNEL_MS)  # atexit launches
    gpulib.fetch()  # atexit waits


gpulib.start()
atexit.register(at_exit)

gpulib.launch("module", KERNEL_MS)  # module launches
gpulib.fetch()  # module waits

gpulib.launch("gil", KERNEL_MS)  # gil launches
ctypes.PyDLL("libcuda.so.1").cuStreamSynchronize(None)  # gil waits

Model().forward()
gpulib.fetch()  # nested waits

source = batches()
next(source)
next(source)

asyncio.run(serve())

threads = [threading.Thread(target=worker) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

wait_on_a_native_thread()
recurse(600)
