"""A program's own clock. Each program takes the names of its variations as arguments, and `tiny`
to try it on the CPU. At exit it prints `step_ns` and the time of each step."""

import atexit
import fcntl
import os
import sys
import time

DEVICE = "cpu" if "tiny" in sys.argv else "cuda"

step_ns: list[int] = []
began_ns: list[int] = []


def wants(variation: str) -> bool:
    return variation in sys.argv[1:]


def size(full: int, tiny: int) -> int:
    return tiny if wants("tiny") else full


def wait_for_turn() -> None:
    """Before the first use of the GPU. Programs with the same TURN_FILE use it one at a time."""
    if "TURN_FILE" in os.environ:
        turn = os.open(os.environ["TURN_FILE"], os.O_RDWR | os.O_CREAT)
        fcntl.flock(turn, fcntl.LOCK_EX)
        atexit.register(fcntl.flock, turn, fcntl.LOCK_UN)


def begin() -> None:
    """Just before the first step."""
    began_ns[:] = [time.perf_counter_ns()]


def end_step() -> None:
    now_ns = time.perf_counter_ns()
    step_ns.append(now_ns - began_ns[0])
    began_ns[0] = now_ns


atexit.register(lambda: print("\nstep_ns", *step_ns, flush=True))
