"""How well a network plays, and how well a guess at the board does, over a set of games."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from toys.worlds.othello.boards import EMPTY, Truth


class Tally(NamedTuple):
    """Counts after each move. A guess may have leading axes, such as layers."""

    positions: Float[Array, " time"]
    occupied: Float[Array, " time"]
    right_fraction: Float[Array, "*layers time"]
    right_occupied: Float[Array, "*layers time"]
    right_boards: Float[Array, "*layers time"]

    @property
    def by_move(self) -> Any:
        return np.where(self.positions, self.right_fraction / np.maximum(self.positions, 1), np.nan)

    @property
    def accuracy(self) -> Any:
        return self.right_fraction.sum(-1) / self.positions.sum()

    @property
    def on_occupied(self) -> Any:
        return self.right_occupied.sum(-1) / self.occupied.sum()

    @property
    def whole_boards(self) -> Any:
        return self.right_boards.sum(-1) / self.positions.sum()


def tally(guess: Int[Array, "*layers games time squares"], board: Array, games: Truth) -> Tally:
    right, occupied = guess == board, board != EMPTY
    counts = right.mean(-1), (right & occupied).sum(-1), right.all(-1)
    every = jnp.ones(games.scored.shape), occupied.sum(-1), *counts
    return Tally(*((each * games.scored).sum(-2) for each in every))


def guesses(
    scores: Float[Array, "layers positions classes squares"], games: Truth
) -> Int[Array, "layers games time squares"]:
    return scores.argmax(-2).reshape(len(scores), *games.board.shape)


def play(logits: Float[Array, "games time vocabulary"], games: Truth) -> dict[str, Array]:
    """Sums over positions. `floor` is the least possible loss on uniformly random games."""
    picked = jnp.take_along_axis(games.legal, logits.argmax(-1, keepdims=True), -1)[..., 0]
    true = jnp.take_along_axis(jax.nn.log_softmax(logits), games.following[..., None], -1)[..., 0]
    each = {"legal": picked, "loss": -true, "floor": jnp.log(games.legal.sum(-1))}
    return {name: value.sum(where=games.scored) for name, value in each.items()}


def summed_norms(residuals: Float[Array, "layers positions width"], games: Truth) -> Array:
    return jnp.sum(jnp.linalg.norm(residuals, axis=-1), -1, where=games.scored.ravel())
