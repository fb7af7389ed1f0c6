"""GRU and LSTM updates in PyTorch's form, and a fast way to run them over time.

A cell sees two affine maps, `drive` of its input and `echo` of its last output. The output is the
first `width` entries of the state: all of a GRU's, and the `h` of an LSTM's `[h, c]`.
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


def gru(drive: Gates, echo: Gates, state: State, sites: Sites) -> State:
    drive_r, drive_z, drive_n = jnp.split(drive, 3, axis=-1)
    echo_r, echo_z, echo_n = jnp.split(echo, 3, axis=-1)
    reset = sites("reset_gate", _sigmoid(drive_r + echo_r))
    write = sites("write_gate", 1 - _sigmoid(drive_z + echo_z))
    candidate = sites("candidate", jnp.tanh(drive_n + reset * echo_n))
    return state + write * (candidate - state)


def lstm(drive: Gates, echo: Gates, state: State, sites: Sites) -> State:
    i, f, g, o = jnp.split(drive + echo, 4, axis=-1)
    write = sites("write_gate", _sigmoid(i))
    keep = sites("forget_gate", _sigmoid(f))
    cell = keep * jnp.split(state, 2, axis=-1)[1] + write * sites("candidate", jnp.tanh(g))
    return jnp.concatenate([sites("output_gate", _sigmoid(o)) * jnp.tanh(cell), cell], axis=-1)


@dataclass(frozen=True)
class Cell:
    update: Callable[[Gates, Gates, State, Sites], State]
    gates: int  # size of the affine maps, in widths
    parts: int  # size of the state, in widths

    def __call__(
        self,
        drive: Gates,
        echo: Gates,
        state: State,
        active: Bool[Array, " batch"],
        sites: Sites = NO_SITES,
    ) -> State:
        """One step. Inactive rows, which are past their sequence's end, keep their state."""
        updated = self.update(drive, echo, state, sites)
        return sites("state", jnp.where(active[:, None], updated, state))


CELLS = {"gru": Cell(gru, gates=3, parts=1), "lstm": Cell(lstm, gates=4, parts=2)}


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def scan_cell(
    cell: Cell,
    weight: Float[Array, "width gates"],
    bias: Float[Array, " gates"],
    drives: Float[Array, "vocabulary gates"],
    tokens: Int[Array, "time batch"],
    active: Bool[Array, "time batch"],
    start: State,
) -> States:
    """The state after each token.

    Drives are looked up, and gradients summed, inside the loop, where they stay in a CPU's cache.
    """
    return _scan_forward(cell, weight, bias, drives, tokens, active, start)[0]


def _scan_forward(
    cell: Cell,
    weight: Array,
    bias: Array,
    drives: Array,
    tokens: Array,
    active: Array,
    start: State,
) -> tuple[States, tuple[Array, ...]]:
    # Each step's inputs are fetched a step early and carried. Fetched where they are used, XLA
    # fuses the lookup into the gates, which a CPU then computes one number at a time.
    def fetch(index: Array | int) -> tuple[Array, Array]:
        return drives.at[tokens[index]].get(mode="clip"), active[index]

    def step(carry: Any, index: Array) -> tuple[Any, Any]:
        state, (drive, on) = carry
        echo = state[:, : len(weight)] @ weight
        after = cell(drive, echo + bias, state, on)
        return (after, fetch(index)), (after, state, echo)

    following = jnp.roll(jnp.arange(len(tokens)), -1)
    after, before, echoes = jax.lax.scan(step, (start, fetch(0)), following)[1]
    return after, (weight, bias, drives, tokens, active, before, echoes)


def _scan_backward(cell: Cell, saved: tuple[Array, ...], d_states: States) -> tuple[Any, ...]:
    weight, bias, drives, *by_step = saved
    width, transposed = len(weight), weight.T

    def step(sums: tuple[Array, ...], inputs: tuple[Array, ...]) -> tuple[tuple[Array, ...], None]:
        (d_later, d_weight, d_bias, d_drives), (d_now, token, on, state, echo) = sums, inputs
        drive = drives.at[token].get(mode="clip")
        _, pull_back = jax.vjp(partial(cell, active=on), drive, echo + bias, state)
        d_drive, d_echo, d_state = pull_back(d_now + d_later)
        d_state += jnp.pad(d_echo @ transposed, ((0, 0), (0, state.shape[1] - width)))
        d_weight += barrier(state[:, :width].T) @ d_echo  # or XLA picks a slower matmul
        return (d_state, d_weight, d_bias + d_echo.sum(0), add_rows(d_drives, token, d_drive)), None

    zeros = tuple(map(jnp.zeros_like, (d_states[0], weight, bias, drives)))
    d_start, *d_parameters = jax.lax.scan(step, zeros, (d_states, *by_step), reverse=True)[0]
    return *d_parameters, None, None, d_start


scan_cell.defvjp(_scan_forward, _scan_backward)
