"""Othello on a board of side 4, 6 or 8, as token sequences with the true state at every move.

A square is side * row + column. Token 0 is padding, and the other tokens are the squares in order
without the four central ones, as in Othello-GPT. A pass leaves no token.
"""

from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from toys.errors import InputError
from toys.worlds import notation
from toys.worlds.othello.bitboards import Bits

PAD = 0
_DIRECTIONS = (1, 7, 8, 9, -1, -7, -8, -9)
_INNER_COLUMNS = 0x7E7E7E7E7E7E7E7E


class Position(NamedTuple):
    """A board and its legal moves.

    Seen by the player to move, after any forced pass. With no legal move, the game is over.
    """

    mine: Bits
    yours: Bits
    legal: Bits
    black_to_move: Bool[Array, "*batch"]

    @property
    def black(self) -> Bits:
        return _either(self.black_to_move, self.mine, self.yours)

    @property
    def white(self) -> Bits:
        return _either(self.black_to_move, self.yours, self.mine)


class Games(NamedTuple):
    """Games, with the position after every move.

    Everything is [game, move]. Under padding nothing flips and the position stays as it was.
    """

    tokens: Int[Array, "games moves"]
    black_moved: Bool[Array, "games moves"]
    flips: Bits
    after: Position

    @property
    def illegal(self) -> Bool[Array, "games moves"]:
        """Moves of a replay that were not allowed. They leave the position as it was."""
        return (self.tokens != PAD) & ~self.flips.any()


@dataclass(frozen=True)
class Othello:
    """The rules of Othello, on a board of side 4, 6 or 8."""

    side: int = 8

    def __post_init__(self) -> None:
        if self.side not in (4, 6, 8):
            raise InputError(f"An Othello board has side 4, 6 or 8, not {self.side}.")

    @property
    def moves(self) -> int:
        """The most moves that a game can have, which is also the greatest token."""
        return self.side**2 - 4

    @property
    def token_squares(self) -> Int[np.ndarray, " moves"]:
        """The squares of tokens 1, 2, 3, ..."""
        rows, columns = np.divmod(np.arange(self.side**2), self.side)
        middle = (self.side // 2 - 1, self.side // 2)
        return np.flatnonzero(~(np.isin(rows, middle) & np.isin(columns, middle)))

    @property
    def vocabulary(self) -> list[str]:
        """The text of each token. A letter is a column, and a digit a row."""
        rows, columns = np.divmod(self.token_squares, self.side)
        return ["pad", *(f"{'abcdefgh'[c]}{r + 1}" for r, c in zip(rows, columns, strict=True))]

    def encode(self, moves: notation.Text) -> Int[np.ndarray, " time"]:
        """A token for each move of "f5 d6 c3" or "F5D6C3", and none for a pass.

        The moves need not be legal, so that any square's token can be looked up.
        """
        words = (word.lower() for word in notation.split(moves, r"[a-z]\d+|pass|pad"))
        played = [word for word in words if word not in ("pass", "pa", "ps")]
        return notation.encode(played, self.vocabulary)

    def decode(self, tokens: ArrayLike) -> Any:
        """The move of each token, such as "f5"."""
        return notation.decode(tokens, self.vocabulary)

    def start(self, count: int) -> Position:
        corner = 9 * (self.side // 2 - 1)
        black, white = (Bits.constant(discs << corner) for discs in (0x0102, 0x0201))
        position = Position(black, white, self.legal(black, white), jnp.bool_(True))
        batch: Position = jax.tree.map(lambda leaf: jnp.full(count, leaf), position)
        return batch

    def play(self, position: Position, tokens: Int[Array, " batch"]) -> tuple[Position, Bits]:
        """The next position and the discs flipped. Padding or an illegal move changes nothing."""
        disc = Bits.single(jnp.asarray(self._token_bits)[tokens])
        return self._place(position, disc.only_if(tokens != PAD) & position.legal)

    def legal(self, mine: Bits, yours: Bits) -> Bits:
        board = Bits.constant(sum(2**self.side - 1 << 8 * row for row in range(self.side)))
        ends = (self._run(mine, yours, step).shifted(step) for step in _DIRECTIONS)
        return reduce(or_, ends) & board & ~(mine | yours)

    def sample(self, key: PRNGKeyArray, count: int) -> Games:
        """Whole games, each move uniform among the legal ones."""
        token_of_bit = np.zeros(64, np.int32)
        token_of_bit[self._token_bits[1:]] = np.arange(1, self.moves + 1)

        def move(position: Position, uniform: Array) -> tuple[Position, Games]:
            bit = position.legal.choose(uniform)
            tokens = jnp.where(position.legal.any(), jnp.asarray(token_of_bit)[bit], PAD)
            after, flips = self._place(position, Bits.single(bit) & position.legal)
            return after, Games(tokens, position.black_to_move, flips, after)

        draws = jax.random.uniform(key, (self.moves, count))
        return _by_game(jax.lax.scan(move, self.start(count), draws)[1])

    def replay(self, tokens: Int[Array, "games moves"]) -> Games:
        def move(position: Position, tokens: Array) -> tuple[Position, Games]:
            after, flips = self.play(position, tokens)
            return after, Games(tokens, position.black_to_move, flips, after)

        return _by_game(jax.lax.scan(move, self.start(len(tokens)), tokens.T)[1])

    @property
    def _token_bits(self) -> Int[np.ndarray, " tokens"]:
        rows, columns = np.divmod(self.token_squares, self.side)
        return np.concatenate([[0], 8 * rows + columns]).astype(np.int32)

    def _place(self, position: Position, disc: Bits) -> tuple[Position, Bits]:
        runs = ((self._run(disc, position.yours, step), step) for step in _DIRECTIONS)
        flips = reduce(
            or_, (run.only_if((run.shifted(step) & position.mine).any()) for run, step in runs)
        )
        mover, other = position.mine | disc | flips, position.yours & ~flips
        replies = self.legal(other, mover)
        again = ~(disc.any() & replies.any())
        after = Position(
            _either(again, mover, other),
            _either(again, other, mover),
            _either(again, self.legal(mover, other), replies),
            position.black_to_move == again,
        )
        return after, flips

    def _run(self, origins: Bits, yours: Bits, step: int) -> Bits:
        """The unbroken lines of `yours` that start next to `origins`, in one direction."""
        if abs(step) != 8:  # a line through an outer column would wrap to the next row
            yours &= Bits.constant(_INNER_COLUMNS)
        run = origins.shifted(step) & yours
        run |= run.shifted(step) & yours
        pairs = yours & yours.shifted(step)
        for _ in range(self.side // 2 - 2):
            run |= run.shifted(2 * step) & pairs
        return run


def _either(condition: Array, if_true: Bits, if_false: Bits) -> Bits:
    return if_true.only_if(condition) | if_false.only_if(~condition)


def _by_game(by_move: Games) -> Games:
    games: Games = jax.tree.map(jnp.transpose, by_move)
    return games
