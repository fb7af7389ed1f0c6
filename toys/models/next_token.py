"""A stack of GRU or LSTM layers that predicts the next token, as a causal transformer does."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from toys.errors import InputError, did_you_mean
from toys.models.cells import CELLS, Gates, State
from toys.models.layers import Linear, lookup, normal, uniform
from toys.models.sites import NO_SITES, Sites
from toys.models.spreading import spread
from toys.models.token_checks import as_batch

Stream = Float[Array, "batch time width"]
_STEP_SITES = ("state", "candidate", "reset_gate", "write_gate", "forget_gate", "output_gate")


class RecurrentLayer(nnx.Module):
    """One GRU or LSTM layer, which starts from a state of zeros."""

    def __init__(self, width: int, cell: str, *, key: PRNGKeyArray) -> None:
        drive_key, weight_key, bias_key = jax.random.split(key, 3)
        self.cell, gates = cell, width * CELLS[cell].gates
        self.drive = Linear(width, gates, key=drive_key)
        self.weight = uniform(weight_key, (width, gates), width)
        self.bias = uniform(bias_key, (gates,), width)

    def __call__(self, x: Stream, sites: Sites) -> Stream:
        cell, (batch, length, width) = CELLS[self.cell], x.shape
        weight, bias = self.weight[...], self.bias[...]

        def step(state: State, drive: Gates, here: Sites = NO_SITES) -> tuple[State, Array]:
            state = here("state", cell.update(drive, state[:, :width] @ weight + bias, state, here))
            return state, state[:, :width]

        state = jnp.zeros((batch, width * cell.parts), x.dtype)
        drives = self.drive(x).swapaxes(0, 1)
        # A compiled loop has no room for a name per step, so it is unrolled if one is asked for.
        if not any(sites.wants(f"{time}.{name}") for time in range(length) for name in _STEP_SITES):
            return jax.lax.scan(step, state, drives)[1].swapaxes(0, 1)
        outputs = []
        for time, drive in enumerate(drives):
            state, output = step(state, drive, sites.within(time))
            outputs.append(output)
        return jnp.stack(outputs, 1)

    def states(self, x: Stream, start: State | None = None) -> Float[Array, "batch time state"]:
        """The whole state after each step, of however many. An LSTM's is h and then c."""
        cell, (batch, _, width) = CELLS[self.cell], x.shape

        def step(state: State, drive: Gates) -> tuple[State, State]:
            echo = state[:, :width] @ self.weight[...] + self.bias[...]
            return (cell.update(drive, echo, state, NO_SITES),) * 2

        start = jnp.zeros((batch, width * cell.parts)) if start is None else start
        return jax.lax.scan(step, start, self.drive(x).swapaxes(0, 1))[1].swapaxes(0, 1)


class RecurrentNetwork(nnx.Module):
    """A next-token GRU or LSTM, with PyTorch's equations and initialisation.

    The site `blocks.N.hook_resid_post` is what layer N passes upwards, as [batch, time, width].
    It has a transformer's name so that the same analyses serve both. Step T of that layer has the
    sites `blocks.N.T.state`, `blocks.N.T.write_gate` and the cell's other gates.
    """

    def __init__(
        self,
        vocabulary: int,
        width: int,
        *,
        layers: int = 1,
        cell: Literal["gru", "lstm", "coupled-lstm"] = "gru",
        key: PRNGKeyArray,
    ) -> None:
        if cell not in CELLS:
            raise InputError(f"There is no cell {cell!r}.{did_you_mean(cell, CELLS)}")
        embed_key, unembed_key, *keys = jax.random.split(key, 2 + layers)
        self.embed = normal(embed_key, (vocabulary, width), 1.0)
        self.blocks = nnx.List([RecurrentLayer(width, cell, key=each) for each in keys])
        self.unembed = Linear(width, vocabulary, key=unembed_key)

    def __call__(
        self, tokens: Int[Array, "batch time"], *, sites: Sites = NO_SITES, key: Any = None
    ) -> Float[Array, "batch time vocabulary"]:
        """The logits after each token. It has no dropout, so `key` does nothing."""
        x = sites("hook_embed", lookup(self.embed[...], spread(as_batch(tokens))))
        for index, block in enumerate(self.blocks):
            here = sites.within(f"blocks.{index}")
            x = here("hook_resid_post", block(x, here))
        return self.unembed(x).astype(jnp.float32)

    @property
    def W_E(self) -> Float[Array, "vocabulary width"]:
        """The token embeddings."""
        return self.embed[...]

    @property
    def W_U(self) -> Float[Array, "width vocabulary"]:
        """The unembedding."""
        return self.unembed.weight[...]
