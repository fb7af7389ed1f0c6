"""Boards with a few discs flipped or erased, and the moves that would then be legal."""

from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from toys.worlds.othello.bitboards import Bits
from toys.worlds.othello.boards import EMPTY, MINE, YOURS, Truth, as_tokens
from toys.worlds.othello.rules import Othello

Kind = Literal["flip", "erase", "either"]
_ATTEMPTS = 32


class Changes(NamedTuple):
    """One case per game. It is `usable` if the legal moves changed and some are left."""

    tokens: Int[Array, "games time"]
    last: Int[Array, " games"]  # the index of the last move played
    black_to_move: Bool[Array, " games"]
    before: Int[Array, "games squares"]
    after: Int[Array, "games squares"]
    legal_before: Bool[Array, "games vocabulary"]
    legal_after: Bool[Array, "games vocabulary"]
    usable: Bool[Array, " games"]


def legal_tokens(
    world: Othello, board: Int[Array, "*batch squares"]
) -> Bool[Array, "*batch vocabulary"]:
    """Which tokens are legal moves on a board of mine, yours and empty."""
    mine, yours = (Bits.of(board == owner, world.side) for owner in (MINE, YOURS))
    return as_tokens(world, world.legal(mine, yours).squares(world.side))


def game_keys(key: PRNGKeyArray, tokens: Int[Array, "games time"]) -> PRNGKeyArray:
    """A key from each game's moves, so that its draws do not depend on the batch that it is in."""
    weights = jax.random.bits(key, tokens.shape[1:])
    return jax.vmap(partial(jax.random.fold_in, key))((tokens.astype(jnp.uint32) * weights).sum(1))


@partial(jax.jit, static_argnames=("world", "moves"))
def _draw(
    world: Othello,
    key: PRNGKeyArray,
    known: Truth,
    moves: range,
    discs: int,
    flip_share: float,
    centre: bool,
) -> Changes:
    def attempts(own: PRNGKeyArray) -> tuple[Array, Array, Array]:
        move_key, square_key, kind_key = jax.random.split(own, 3)
        return (
            jax.random.randint(move_key, (_ATTEMPTS,), moves.start - 1, moves.stop - 1),
            jax.random.uniform(square_key, (_ATTEMPTS, world.side**2)),
            jax.random.bernoulli(kind_key, flip_share, (_ATTEMPTS, world.side**2)),
        )

    last, noise, flips = jax.vmap(attempts, out_axes=1)(game_keys(key, known.tokens))
    games = jnp.arange(len(known.tokens))
    before, legal_before = known.board[games, last], known.legal[games, last]
    allowed = (before != EMPTY) & (np.isin(np.arange(world.side**2), world.token_squares) | centre)
    priority = jnp.where(allowed, noise, jnp.inf)
    chosen = allowed & (priority <= jnp.sort(priority)[..., discs - 1, None])
    after = jnp.where(chosen, jnp.where(flips, MINE + YOURS - before, EMPTY), before)
    legal_after = legal_tokens(world, after)
    usable = known.scored[games, last] & (chosen.sum(-1) == discs)
    usable &= legal_after.any(-1) & (legal_after != legal_before).any(-1)
    tried = last, known.black_to_move[games, last], before, after, legal_before, legal_after, usable
    return Changes(known.tokens, *(each[usable.argmax(0), games] for each in tried))


def change_boards(
    world: Othello,
    key: PRNGKeyArray,
    known: Truth,
    *,
    kind: Kind,
    moves: range,
    discs: int = 1,
    centre: bool = False,
) -> Changes:
    """Cut each game after some number of `moves`, and change `discs` of its discs.

    A central square has no token, so it should not be erased; `centre` lets it be chosen.
    """
    flip_share = {"flip": 1.0, "erase": 0.0, "either": 0.5}[kind]
    changes: Changes = _draw(world, key, known, moves, discs, flip_share, centre)
    return changes
