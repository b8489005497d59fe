"""Trains a Flax model with one jitted step, and reads each step's loss.

ahead  reads only each twentieth loss
eager  the optimizer runs one operation at a time
"""

from typing import Any

import flax.linen as nn
import jax
import numpy
import optax
import own_clock

WIDTH = own_clock.size(1024, 8)
STEPS = own_clock.size(60 if own_clock.wants("eager") else 200, 4)


class Network(nn.Module):
    @nn.compact
    def __call__(self, hidden: jax.Array) -> jax.Array:
        for _ in range(8):
            hidden = hidden + nn.relu(nn.Dense(WIDTH)(hidden))
        return hidden


optimizer = optax.adam(1e-5)


@jax.jit
@jax.value_and_grad
def loss_and_gradients(weights: Any, batch: jax.Array) -> jax.Array:
    return ((Network().apply(weights, batch) - batch) ** 2).mean()


def learn(weights: Any, state: Any, batch: jax.Array) -> tuple[Any, Any, jax.Array]:
    loss, gradients = loss_and_gradients(weights, batch)
    changes, state = optimizer.update(gradients, state)
    return optax.apply_updates(weights, changes), state, loss


def main() -> None:
    random = numpy.random.default_rng(0)
    batches = jax.device_put(list(random.random((4, own_clock.size(8192, 4), WIDTH), "float32")))
    weights = Network().init(jax.random.key(0), batches[0])
    state = optimizer.init(weights)
    take = learn if own_clock.wants("eager") else jax.jit(learn)
    own_clock.begin()
    for step in range(1, STEPS + 1):
        weights, state, loss = take(weights, state, batches[step % len(batches)])
        if step % 20 == 0 or not own_clock.wants("ahead"):
            float(loss)
        own_clock.end_step()


own_clock.wait_for_turn()
main()
