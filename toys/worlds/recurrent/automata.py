"""Finite automata with as many symbols as states. A sequence's first symbol sets the state."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

Table = Int[np.ndarray | Array, "states symbols"]  # the state that follows


def addition(modulus: int) -> Table:
    """The state is the sum of the symbols so far."""
    return np.add.outer(np.arange(modulus), np.arange(modulus)).astype(np.int32) % modulus


def random_machine(random: np.random.Generator, states: int) -> Table:
    """From each state, the symbols lead to all the states in a random order.

    Such a machine soon forgets its start. In its transpose each symbol permutes the states, so
    that one never does.
    """
    return random.permuted(addition(states), axis=1)


def states_after(table: Table, symbols: Int[Array, "batch time"]) -> Int[Array, "batch time"]:
    """The state after each symbol."""
    table, first = jnp.asarray(table), symbols[:, 0]
    rest = jax.lax.scan(lambda state, x: (table[state, x],) * 2, first, symbols[:, 1:].T)[1]
    return jnp.column_stack([first, rest.T])
