"""Numba: a copy to the host waits for a jitted kernel."""

import numpy
import runner

# numba-cuda still refers to this alias, which NumPy 2.5 removed.
numpy.row_stack = numpy.vstack

from numba import cuda  # noqa: E402


@cuda.jit
def iterate_in_numba(values, steps):
    x = values[cuda.threadIdx.x]
    for _ in range(steps):
        x = x * -0.9999999 + 0.5
    values[cuda.threadIdx.x] = x


def jitted():
    values = cuda.to_device(numpy.arange(64.0))
    iterate_in_numba[1, 64](values, 60_000_000)  # jitted launches
    return runner.digest(values.copy_to_host())  # jitted waits


runner.run(jitted)
