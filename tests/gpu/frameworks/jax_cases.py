"""JAX: the program waits on a condition variable, outside any CUDA call."""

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


runner.run(dispatch)
