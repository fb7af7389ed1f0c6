"""Where a run's games come from: the sampler, or the user's files."""

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from toys.errors import InputError
from toys.training.job import Context
from toys.worlds.othello.boards import Truth, truth
from toys.worlds.othello.files import read_games
from toys.worlds.othello.rules import PAD, Othello
from toys.worlds.othello.splits import Tokens, distinct_games, part_of, sample_part
from toys.worlds.splits import Part

from .settings import World

BATCH = 64
_FEWEST_GAMES, _LONG_GAME = 4, 30


class Source:
    """Training, validation and test games, among which no game or copy of it occurs twice.

    Li et al. read a move's letter as its row, so games for their networks are read that way too.
    """

    def __init__(self, settings: World, checkpoint: str = "") -> None:
        read = partial(read_games, letter_is_row=bool(checkpoint))
        self.settings, self.world = settings, Othello(settings.side)
        self._from_files: dict[Part, Tokens] = {}
        tested = None
        if settings.test_file:
            tested = read(settings.test_file)
            self._keep(settings.test_file, "test", part_of(self.world, tested, None))
        if settings.train_file:
            games = read(settings.train_file)
            for part in ("train", "validation", "test"):
                if part not in self._from_files:
                    self._keep(settings.train_file, part, part_of(self.world, games, part, tested))

    def _keep(self, file: str, part: Part, games: Tokens) -> None:
        games = games[games[:, 1] != PAD]  # one move leaves nothing to predict
        if len(games) < _FEWEST_GAMES:
            raise InputError(
                f"{file} gives {len(games)} distinct {part} games, and {_FEWEST_GAMES} are needed. "
                "A training file is split 8:1:1, after leaving out the games of a test file."
            )
        if part != "train" and not games[:, _LONG_GAME - 1].any():
            raise InputError(
                f"{file} gives no {part} game of {_LONG_GAME} moves, which edits need."
            )
        self._from_files[part] = games

    def data(self, seed: int) -> Tokens | None:
        """The `data` of a job that calls `batch`."""
        return self._from_files.get("train")

    def batch(self, context: Context, count: int) -> Truth:
        """Training games, under `jit`."""
        games: Truth = _draw(self.world, context.key, count, context.data)
        return games

    def sample(self, key: PRNGKeyArray, count: int) -> dict[str, jax.Array]:
        """Test games, with what is true after each move."""
        games = self.games(key, "test", count).first(count)
        return {**games._asdict(), "scored": games.scored, "colours": games.colours}

    def games(self, key: PRNGKeyArray, part: Part, count: int | None = None) -> "GameSet":
        """Distinct games of a part. A file gives a random choice of its own, or all that it has."""
        s = self.settings
        count = count or (s.test_games if part == "test" else s.validation_games)
        if (known := self._from_files.get(part)) is None:
            return GameSet(self.world, distinct_games(self.world, key, count, part))
        return GameSet(
            self.world, known[np.asarray(jax.random.permutation(key, len(known))[:count])]
        )


class GameSet:
    """Iterates over batches of one size, filled up with empty games, so that each compiles once."""

    def __init__(self, world: Othello, tokens: Tokens) -> None:
        self.world, self.tokens = world, tokens

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[Truth]:
        padded = np.pad(self.tokens, ((0, -len(self) % BATCH), (0, 0))).astype(np.int32)
        return (_replay(self.world, batch) for batch in np.split(padded, len(padded) // BATCH))

    def first(self, count: int) -> Truth:
        games: Truth = _replay(self.world, self.tokens[:count].astype(np.int32))
        return games


@partial(jax.jit, static_argnums=0)
def _replay(world: Othello, tokens: jax.Array) -> Truth:
    return truth(world, world.replay(tokens))


@partial(jax.jit, static_argnums=(0, 2))
def _draw(world: Othello, key: PRNGKeyArray, count: int, file: jax.Array | None) -> Truth:
    if file is None:
        return truth(world, sample_part(world, key, count))
    return truth(world, world.replay(jax.random.choice(key, file, (count,)).astype(jnp.int32)))
