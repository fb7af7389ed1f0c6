"""GRU and LSTM updates in PyTorch's form, and a fast way to run them over time.

A cell sees two affine maps: `input_gates` of its input, and `hidden_gates` of its last output. The
output is the first `width` entries of the state: all of a GRU's, and the `h` of an LSTM's `[h, c]`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier as barrier
from jaxtyping import Array, Bool, Float, Int

from toys.models.layers import add_rows
from toys.models.sites import NO_SITES, Sites

Gates = Float[Array, "batch gates"]
State = Float[Array, "batch state"]
States = Float[Array, "time batch state"]


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)  # XLA's tanh is cheaper than its logistic on a CPU


def gru(input_gates: Gates, hidden_gates: Gates, state: State, sites: Sites) -> State:
    """One step of a GRU, from the affine maps of its input and its state."""
    input_r, input_z, input_n = jnp.split(input_gates, 3, axis=-1)
    hidden_r, hidden_z, hidden_n = jnp.split(hidden_gates, 3, axis=-1)
    reset = sites("reset_gate", _sigmoid(input_r + hidden_r))
    write = sites("write_gate", 1 - _sigmoid(input_z + hidden_z))
    candidate = sites("candidate", jnp.tanh(input_n + reset * hidden_n))
    return state + write * (candidate - state)


def lstm(input_gates: Gates, hidden_gates: Gates, state: State, sites: Sites) -> State:
    """One step of an LSTM, whose state is h and c side by side."""
    i, f, g, o = jnp.split(input_gates + hidden_gates, 4, axis=-1)
    write = sites("write_gate", _sigmoid(i))
    keep = sites("forget_gate", _sigmoid(f))
    cell = keep * jnp.split(state, 2, axis=-1)[1] + write * sites("candidate", jnp.tanh(g))
    return jnp.concatenate([sites("output_gate", _sigmoid(o)) * jnp.tanh(cell), cell], axis=-1)


def coupled_lstm(input_gates: Gates, hidden_gates: Gates, state: State, sites: Sites) -> State:
    """An LSTM that writes only as much as it forgets, so that its cell stays within ±1."""
    f, g, o = jnp.split(input_gates + hidden_gates, 3, axis=-1)
    return lstm(jnp.concatenate([-f, f, g, o], axis=-1), jnp.zeros(()), state, sites)


@dataclass(frozen=True)
class Cell:
    """A kind of recurrent cell: its update, and the sizes that it needs."""

    update: Callable[[Gates, Gates, State, Sites], State]
    gates: int  # size of the affine maps, in widths
    parts: int  # size of the state, in widths

    def __call__(
        self,
        input_gates: Gates,
        hidden_gates: Gates,
        state: State,
        active: Bool[Array, " batch"],
        sites: Sites = NO_SITES,
    ) -> State:
        """One step. Inactive rows, which are past their sequence's end, keep their state."""
        updated = self.update(input_gates, hidden_gates, state, sites)
        return sites("state", jnp.where(active[:, None], updated, state))


CELLS = {
    "gru": Cell(gru, gates=3, parts=1),
    "lstm": Cell(lstm, gates=4, parts=2),
    "coupled-lstm": Cell(coupled_lstm, gates=3, parts=2),
}


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def scan_cell(
    cell: Cell,
    weight: Float[Array, "width gates"],
    bias: Float[Array, " gates"],
    gate_table: Float[Array, "vocabulary gates"],
    tokens: Int[Array, "time batch"],
    active: Bool[Array, "time batch"],
    start: State,
) -> States:
    """The state after each token.

    Drives are looked up, and gradients summed, inside the loop, where they stay in a CPU's cache.
    """
    return _scan_forward(cell, weight, bias, gate_table, tokens, active, start)[0]


def _scan_forward(
    cell: Cell,
    weight: Array,
    bias: Array,
    gate_table: Array,
    tokens: Array,
    active: Array,
    start: State,
) -> tuple[States, tuple[Array, ...]]:
    # Each step's inputs are fetched a step early and carried. Fetched where they are used, XLA
    # fuses the lookup into the gates, which a CPU then computes one number at a time.
    def fetch(index: Array | int) -> tuple[Array, Array]:
        return gate_table.at[tokens[index]].get(mode="clip"), active[index]

    def step(carry: Any, index: Array) -> tuple[Any, Any]:
        state, (input_gates, on) = carry
        hidden_gates = state[:, : len(weight)] @ weight
        after = cell(input_gates, hidden_gates + bias, state, on)
        return (after, fetch(index)), (after, state, hidden_gates)

    following = jnp.roll(jnp.arange(len(tokens)), -1)
    after, before, all_hidden_gates = jax.lax.scan(step, (start, fetch(0)), following)[1]
    return after, (weight, bias, gate_table, tokens, active, before, all_hidden_gates)


def _scan_backward(cell: Cell, saved: tuple[Array, ...], d_states: States) -> tuple[Any, ...]:
    weight, bias, gate_table, *by_step = saved
    width, transposed = len(weight), weight.T

    def step(sums: tuple[Array, ...], inputs: tuple[Array, ...]) -> tuple[tuple[Array, ...], None]:
        (d_later, d_weight, d_bias, d_table), (d_now, token, on, state, hidden_gates) = sums, inputs
        input_gates = gate_table.at[token].get(mode="clip")
        _, pull_back = jax.vjp(partial(cell, active=on), input_gates, hidden_gates + bias, state)
        d_input, d_hidden, d_state = pull_back(d_now + d_later)
        d_state += jnp.pad(d_hidden @ transposed, ((0, 0), (0, state.shape[1] - width)))
        d_weight += barrier(state[:, :width].T) @ d_hidden  # or XLA picks a slower matmul
        return (
            d_state,
            d_weight,
            d_bias + d_hidden.sum(0),
            add_rows(d_table, token, d_input),
        ), None

    zeros = tuple(map(jnp.zeros_like, (d_states[0], weight, bias, gate_table)))
    d_start, *d_parameters = jax.lax.scan(step, zeros, (d_states, *by_step), reverse=True)[0]
    return *d_parameters, None, None, d_start


scan_cell.defvjp(_scan_forward, _scan_backward)
