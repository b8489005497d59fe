"""CuPy: a copy to the host waits for a raw kernel."""

import cupy
import numpy
import runner

SOURCE = """
extern "C" __global__ void iterate_in_cupy(float *values, int steps)
{
    float x = values[threadIdx.x];
    for (int step = 0; step < steps; step++)
        x = x * -0.9999999f + 0.5f;
    values[threadIdx.x] = x;
}
"""
iterate = cupy.RawKernel(SOURCE, "iterate_in_cupy")


def raw_kernel():
    values = cupy.arange(64, dtype=cupy.float32)
    iterate((1,), (64,), (values, numpy.int32(60_000_000)))  # raw_kernel launches
    return runner.digest(cupy.asnumpy(values))  # raw_kernel waits


runner.run(raw_kernel)
