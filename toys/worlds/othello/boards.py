"""What a next-move model is asked, and what is true, after each move of a game but the last."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from toys.worlds.othello.rules import PAD, Games, Othello

EMPTY, YOURS, MINE = 0, 1, 2  # "mine" is the player to move, after any forced pass
WHITE, BLACK = 1, 2


class Truth(NamedTuple):
    """A network's inputs, with the next move, the board and the legal moves after each."""

    tokens: Int[Array, "games time"]
    following: Int[Array, "games time"]
    board: Int[Array, "games time squares"]
    flipped: Bool[Array, "games time squares"]
    legal: Bool[Array, "games time vocabulary"]
    black_moved: Bool[Array, "games time"]
    black_to_move: Bool[Array, "games time"]

    @property
    def scored(self) -> Bool[Array, "games time"]:
        """The positions from which the game goes on."""
        return self.following != PAD

    @property
    def colours(self) -> Int[Array, "games time squares"]:
        return swapped_for_white(self.board, self.black_to_move)


def truth(world: Othello, games: Games) -> Truth:
    """The ground truth at each position of some games."""
    after, side = games.after, world.side
    board = YOURS * after.yours.squares(side) + MINE * after.mine.squares(side)
    flipped, legal = games.flips.squares(side), as_tokens(world, after.legal.squares(side))
    fields = board, flipped, legal, games.black_moved, after.black_to_move
    return Truth(games.tokens[:, :-1], games.tokens[:, 1:], *(each[:, :-1] for each in fields))


def as_tokens(
    world: Othello, squares: Bool[Array, "*batch squares"]
) -> Bool[Array, "*batch vocabulary"]:
    """Flags by square as flags by token."""
    return jnp.pad(squares[..., world.token_squares], [(0, 0)] * (squares.ndim - 1) + [(1, 0)])


def board_without_flips(world: Othello, known: Truth) -> Int[Array, "games time squares"]:
    """The board if every disc kept the colour it was placed with, which needs no rule of play."""
    start = world.start(1)
    opening = WHITE * start.white.squares(world.side) + BLACK * start.black.squares(world.side)
    placed = jnp.asarray(np.append(-1, world.token_squares))[known.tokens]
    colour = jnp.where(known.black_moved, BLACK, WHITE)
    discs = colour[..., None] * (placed[..., None] == jnp.arange(world.side**2))
    return swapped_for_white(opening + discs.cumsum(1), known.black_to_move)


def swapped_for_white(board: Array, black_to_move: Array) -> Array:
    """Turns mine and yours into black and white, and back."""
    return jnp.where(black_to_move[..., None] | (board == EMPTY), board, MINE + YOURS - board)
