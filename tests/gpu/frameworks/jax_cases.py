"""JAX: the program waits on a condition variable, outside any CUDA call."""

import functools

import jax
import jax.numpy as jnp
import numpy
import runner

# Element-wise, since XLA picks a matrix product's algorithm by timing, which changes the bits.
wave = jax.jit(lambda x: jnp.sin(x) * 1.5 + 0.25, donate_argnums=0)


def dispatch():
    assert jax.default_backend() == "gpu"
    x = jnp.linspace(0, 1, 1 << 28, dtype=jnp.float32)
    for _ in range(300):
        x = wave(x)
    return runner.digest(numpy.asarray(x.block_until_ready()[:4096]))


@functools.partial(jax.jit, donate_argnums=0)
def long_wave(x):
    for _ in range(48):
        x = jnp.sin(x) * 1.5 + 0.25
    return x


head = jax.jit(lambda x: x[:4096])


def queue_long_waves():
    """So few that JAX does not hold a launch back."""
    x = jnp.linspace(0, 1, 1 << 28, dtype=jnp.float32)
    x = long_wave(x)
    head(x).block_until_ready()
    for _ in range(12):
        x = long_wave(x)
    return head(x)


def until_ready():
    result = queue_long_waves()
    result.block_until_ready()  # until_ready waits
    return runner.digest(numpy.asarray(result))


def as_array():
    result = queue_long_waves()
    array = numpy.asarray(result)  # as_array waits
    return runner.digest(array)


runner.run(dispatch, until_ready, as_array)
