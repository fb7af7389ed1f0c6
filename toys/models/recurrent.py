"""One recurrent layer that reads a sequence into its state and then writes one out."""

from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from toys.errors import InputError
from toys.models.cells import CELLS, State, States, scan_cell
from toys.models.layers import Linear, lookup, uniform
from toys.models.sites import NO_SITES, Sites
from toys.models.spreading import spread
from toys.models.token_checks import as_batch, check_ids

Tokens = Int[Array, "batch time"]
Lengths = Int[Array, " batch"]
Logits = Float[Array, "batch time symbols"]


class EncoderDecoder(nnx.Module):
    """A GRU or LSTM whose one set of weights both encodes and decodes.

    It reads the tokens, then `delay` blanks; that state is the site `memory`. It then reads a
    start token and predicts the targets, fed each previous target or, without `feedback`, blanks.
    Step N has the sites `encoder.N.state`, `encoder.N.write_gate` and the cell's other gates, and
    likewise under `decoder.N`.
    """

    def __init__(
        self,
        symbols: int,
        width: int,
        *,
        cell: Literal["gru", "lstm"] = "gru",
        feedback: bool = True,
        delay: int = 0,
        key: PRNGKeyArray,
    ) -> None:
        self.cell, self.feedback, self.delay = cell, feedback, delay
        self.width, self.memory_size = width, width * CELLS[cell].parts
        self.start, self.blank = symbols, symbols + 1
        gates = width * CELLS[cell].gates
        keys = jax.random.split(key, 5)
        self.embedding = nnx.Param(jax.random.normal(keys[0], (symbols + 2, width)))
        self.drive = Linear(width, gates, key=keys[1])
        self.weight = uniform(keys[2], (width, gates), width)
        self.bias = uniform(keys[3], (gates,), width)
        self.readout = Linear(width, symbols, key=keys[4])

    def __call__(
        self,
        tokens: Tokens,
        lengths: Lengths | None = None,
        targets: Tokens | None = None,
        *,
        sites: Sites = NO_SITES,
    ) -> Logits:
        """The logits of what it writes. Without `targets` it is fed its own likeliest symbols."""
        memory = self.encode(tokens, lengths, sites=sites)
        if targets is None:
            return self.write(memory, as_batch(tokens).shape[1], sites=sites)
        return self.decode(memory, as_batch(targets), sites=sites)

    def encode(
        self, tokens: Tokens, lengths: Lengths | None = None, *, sites: Sites = NO_SITES
    ) -> State:
        """The state after reading each sequence up to its length, which by default is its end."""
        tokens = as_batch(tokens)
        lengths = jnp.asarray(tokens.shape[1] if lengths is None else lengths)
        if lengths.shape not in ((), (1,), (len(tokens),)):
            raise InputError(
                f"The second argument is `lengths`, one for each sequence, not {lengths.shape}."
            )
        lengths = jnp.broadcast_to(lengths, len(tokens))
        active = jnp.arange(tokens.shape[1]) < lengths[:, None]
        wait = ((0, 0), (0, self.delay))
        states = self._run(
            jnp.pad(tokens, wait, constant_values=self.blank),
            jnp.pad(active, wait, constant_values=True),
            jnp.zeros((len(tokens), self.memory_size)),
            sites.within("encoder"),
        )
        return sites("memory", states[-1])

    def decode(self, memory: State, targets: Tokens, *, sites: Sites = NO_SITES) -> Logits:
        """Teacher-forced logits. All are right exactly when a free-running decode is right."""
        fed = targets if self.feedback else jnp.full_like(targets, self.blank)
        fed = jnp.pad(fed[:, :-1], ((0, 0), (1, 0)), constant_values=self.start)
        states = self._run(fed, jnp.ones(fed.shape, bool), memory, sites.within("decoder"))
        return sites("logits", self.readout(states[..., : self.width]).swapaxes(0, 1))

    def write(self, memory: State, steps: int, *, sites: Sites = NO_SITES) -> Logits:
        """The logits of a free-running decode."""
        cell, drives = CELLS[self.cell], self.drive(self.embedding[...])
        state, fed, logits = memory, jnp.full(len(memory), self.start), []
        for step in range(steps):
            echo = state[:, : self.width] @ self.weight[...] + self.bias[...]
            here = sites.within(f"decoder.{step}")
            state = cell(drives[fed], echo, state, jnp.ones(len(state), bool), here)
            logits.append(self.readout(state[:, : self.width]))
            fed = logits[-1].argmax(1) if self.feedback else jnp.full_like(fed, self.blank)
        return sites("logits", jnp.stack(logits, 1))

    def _run(
        self, tokens: Tokens, active: Bool[Array, "batch time"], state: State, sites: Sites
    ) -> States:
        cell, weight, bias = CELLS[self.cell], self.weight[...], self.bias[...]
        # The vocabulary is small, so project the table once instead of every token.
        drives = self.drive(self.embedding[...])
        check_ids(tokens, len(drives), "Token ids")
        tokens, state = spread(tokens), spread(state)
        if not sites.watched:
            return scan_cell(cell, weight, bias, drives, tokens.T, active.T, state)
        states = []
        for step, drive in enumerate(lookup(drives, tokens.T)):
            echo = state[:, : self.width] @ weight + bias
            state = cell(drive, echo, state, active[:, step], sites.within(step))
            states.append(state)
        return jnp.stack(states)
