"""Trains a Flax model whose gradients are jitted, but whose optimizer runs one operation at a time.
The fix jits the optimizer's step too."""

from typing import Any

import flax.linen as nn
import jax
import numpy
import optax
import turns

WIDTH = turns.size(1024, 8)
LAYERS = turns.size(12, 2)
BATCH = turns.size(2048, 4)
WARM_UP_STEPS = 3
STEPS = turns.size(150, 10)
STEPS_PER_LOG = 10


class Network(nn.Module):
    @nn.compact
    def __call__(self, hidden: jax.Array) -> jax.Array:
        for _ in range(LAYERS):
            hidden = hidden + nn.relu(nn.Dense(WIDTH)(hidden))
        return hidden


optimizer = optax.adam(1e-5)


@jax.jit
@jax.value_and_grad
def loss_and_gradients(weights: Any, batch: jax.Array) -> jax.Array:
    return ((Network().apply(weights, batch) - batch) ** 2).mean()


def update(weights: Any, state: Any, gradients: Any) -> tuple[Any, Any]:
    changes, state = optimizer.update(gradients, state)
    return optax.apply_updates(weights, changes), state


def main() -> None:
    random = numpy.random.default_rng(0)

    def normal(*shape: int) -> numpy.ndarray:
        return random.standard_normal(shape, numpy.float32) / WIDTH

    layers = {
        f"Dense_{layer}": {"kernel": normal(WIDTH, WIDTH), "bias": normal(WIDTH)}
        for layer in range(LAYERS)
    }

    turns.begin_using_gpu()
    if jax.default_backend() == "cpu" and turns.DEVICE != "cpu":
        raise SystemExit("JAX found no GPU")
    weights, batch = jax.device_put(({"params": layers}, normal(BATCH, WIDTH)))
    state = optimizer.init(weights)
    apply = update if turns.IS_SLOW else jax.jit(update)
    for step in range(1, WARM_UP_STEPS + STEPS + 1):
        loss, gradients = loss_and_gradients(weights, batch)
        weights, state = apply(weights, state, gradients)
        if step % STEPS_PER_LOG == 0:
            print(f"loss {float(loss):.3g}")
        if step == WARM_UP_STEPS:
            jax.block_until_ready(weights)
            turns.begin_timing()
    jax.block_until_ready(weights)
    turns.end_timing()


main()
