"""Interventions on a sequence memory: corrupt the input, repair the state, ask for the original."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from toys.worlds.recurrent.copying import Sequences


class Corruption(NamedTuple):
    """`donor` has the original's tokens where `corrupt` lost them, and is unrelated elsewhere."""

    original: Sequences
    corrupt: Sequences
    donor: Sequences
    positions: Bool[Array, "batch time"]

    def variables(self, span: int) -> Bool[Array, "batch variables"]:
        """Which runs of `span` neighbouring tokens include a damaged position."""
        count = self.positions.shape[1] - span + 1
        return jnp.stack([self.positions[:, i : i + count] for i in range(span)]).any(0)


def exchange_half(key: PRNGKeyArray, original: Sequences) -> Corruption:
    """Partners, of equal length, trade each token with probability one half."""
    coins = jax.random.bernoulli(key, 0.5, original.tokens.shape)
    in_first_half = 2 * jnp.arange(len(coins))[:, None] < len(coins)
    traded, partner = jnp.where(in_first_half, coins, coins[::-1]), original.tokens[::-1]
    return _corruption(original, traded, partner, traded, partner)


def replace_one(
    key: PRNGKeyArray, original: Sequences, symbols: int, *, must_differ: bool, span: int = 1
) -> Corruption:
    """One token is redrawn. The donor keeps every run of `span` tokens that includes it."""
    where_key, token_key, donor_key = jax.random.split(key, 3)
    count, time = original.tokens.shape
    chosen = jax.random.randint(where_key, (count, 1), 0, original.lengths[:, None])
    shift = jax.random.randint(token_key, (count, 1), int(must_differ), symbols)
    distance = jnp.abs(jnp.arange(time) - chosen)
    unrelated = jax.random.randint(donor_key, (count, time), 0, symbols)
    replacement = (original.tokens + shift) % symbols
    return _corruption(original, distance == 0, replacement, distance < span, unrelated)


def _corruption(
    original: Sequences,
    positions: Bool[Array, "batch time"],
    replacement: Int[Array, "batch time"],
    donor_keeps: Bool[Array, "batch time"],
    donor_filler: Int[Array, "batch time"],
) -> Corruption:
    tokens, lengths = original
    corrupt = Sequences(jnp.where(positions, replacement, tokens), lengths)
    donor = Sequences(jnp.where(donor_keeps, tokens, donor_filler), lengths)
    return Corruption(original, corrupt, donor, positions)
