"""Starts a child in the way that the argument names. Each process that can use CUDA waits once."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import gpulib

AS_CHILD = [sys.executable, __file__, "child"]


def work(kernel):
    gpulib.launch(kernel, 150)  # launches
    gpulib.fetch()  # waits


def start_and_work(kernel):
    gpulib.start()
    work(kernel)


def run_process(method, target, *arguments):
    process = multiprocessing.get_context(method).Process(target=target, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0


def fork_before_cuda():
    run_process("fork", start_and_work, "in_child")
    start_and_work("in_parent")


def fork_after_cuda():
    gpulib.start()
    child = os.fork()
    if not child:
        # CUDA refuses, and then the child runs the exit handlers that it inherited.
        gpulib.driver.cuStreamSynchronize(None)
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0
    work("in_parent")


def spawn():
    start_and_work("in_parent")
    run_process("spawn", start_and_work, "in_child")


def fork_and_exec():
    start_and_work("in_parent")
    subprocess.run(["sh", "-c", '"$@"; exit', "sh", *AS_CHILD], cwd="/", check=True)


def exec_in_place():
    start_and_work("in_parent")
    os.execv(sys.executable, AS_CHILD)


def forkserver():
    start_and_work("in_parent")
    run_process("forkserver", start_and_work, "in_child")


def failed_exec():
    start_and_work("in_parent")
    with contextlib.suppress(PermissionError):
        os.execv("/", AS_CHILD)
    work("in_child")


def terminate_worker(is_idle):
    """As a pool does at the end of its `with`."""
    context = multiprocessing.get_context("fork")
    ready = context.Event()

    def serve():
        start_and_work("in_child")
        if not is_idle:
            gpulib.launch("endless", 600_000)
            threading.Timer(0.3, ready.set).start()
            gpulib.fetch()
        ready.set()
        time.sleep(600)

    worker = context.Process(target=serve)
    worker.start()
    ready.wait()
    worker.terminate()
    worker.join()
    assert worker.exitcode == -signal.SIGTERM
    start_and_work("in_parent")


def dismissed_worker():
    terminate_worker(is_idle=True)


def stuck_worker():
    terminate_worker(is_idle=False)


def child():
    start_and_work("in_child")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
