"""Stops one thread of a child process for a while, to compare the process with itself."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

PTRACE_DETACH = 17
PTRACE_SEIZE = 0x4206
PTRACE_INTERRUPT = 0x4207
WAIT_FOR_THREADS = 0x40000000
# nanosleep, futex, and restart_syscall, with which either goes on after a stop.
SLEEPS = {"x86_64": {"35", "202", "219"}, "aarch64": {"101", "98", "128"}}

LIBC = ctypes.CDLL(None, use_errno=True)


def ptrace(request: int, tid: int) -> None:
    if LIBC.ptrace(request, tid, None, None) != 0:
        raise OSError(ctypes.get_errno(), f"ptrace of thread {tid} failed")


def thread_named(pid: int, name: str) -> int:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    (tid,) = (int(task.name) for task in tasks if (task / "comm").read_text().strip() == name)
    return tid


def stop_asleep(tid: int) -> None:
    """Anywhere but in a sleep it might hold a lock that the program needs."""
    while True:
        ptrace(PTRACE_SEIZE, tid)
        ptrace(PTRACE_INTERRUPT, tid)
        os.waitpid(tid, WAIT_FOR_THREADS)
        if Path(f"/proc/{tid}/syscall").read_text().split()[0] in SLEEPS[os.uname().machine]:
            return
        ptrace(PTRACE_DETACH, tid)


@contextlib.contextmanager
def stopped(tid: int) -> Iterator[None]:
    stop_asleep(tid)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, tid)
