"""The results that are raced to: what a network trains on, how it is scored, and what it needs."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any, Protocol

import jax
import numpy as np

from toys.analysis.batching import batches
from toys.analysis.probes.ridge import fit_ridge
from toys.models.architecture import Architecture
from toys.training.job import Context
from toys.worlds.maze.words import Token
from toys_experiments.maze import mazes
from toys_experiments.maze import network as maze_network
from toys_experiments.othello import network as othello_network
from toys_experiments.othello.games import Source

# From tokens: the logits, and the residual stream after each block.
Forward = Callable[[np.ndarray], tuple[np.ndarray, list[np.ndarray]]]
Batch = tuple[np.ndarray, np.ndarray, np.ndarray]  # tokens, the next ones, and which are scored
_HELD_OUT = 2**20  # the seed of the examples that score every network
_DRAWN = 4096


class Goal(Protocol):
    """A task in the form that either library can train on and be scored on."""

    needs: dict[str, float]
    job: str
    architecture: Architecture

    def batches(self, seed: int) -> Iterator[Batch]: ...

    def scores(self, forward: Forward) -> dict[str, float]: ...


class OthelloGoal:
    """Legal first choices, and squares that a least-squares probe reads after the best block."""

    def __init__(self, s: Any) -> None:
        self.needs, self.job = {"legal": 0.97, "probe": 0.88}, "network"
        self.architecture, self._size = othello_network.architecture(s), s.train.batch_size
        self._source = Source(s.world)
        self._fitted, self._test = (
            jax.device_get(self._source.games(jax.random.key(_HELD_OUT), part, n).first(n))
            for part, n in (("validation", 1024), ("test", 2048))
        )

    def batches(self, seed: int) -> Iterator[Batch]:
        for index in count():
            key: Any = jax.random.fold_in(jax.random.key(seed), index)
            drawn = _DRAWN - _DRAWN % self._size
            games = self._source.batch(Context(key, key, None, {}), drawn)
            yield from batches(
                jax.device_get((games.tokens, games.following, games.scored)), self._size
            )

    def scores(self, forward: Forward) -> dict[str, float]:
        def read(every: Any) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
            for games in batches(every, 64):
                (logits, streams), scored = forward(games.tokens), games.scored
                legal = np.take_along_axis(games.legal, logits.argmax(-1)[..., None], -1)
                yield np.stack(streams)[:, scored], games.board[scored], legal[scored]

        one_hot = partial(np.take, np.eye(3), axis=0)
        probe = fit_ridge((x, one_hot(y).reshape(len(y), -1)) for x, y, _ in read(self._fitted))
        right, legal = [], []
        for x, board, is_legal in read(self._test):
            guess = (x @ probe.weight + probe.bias).reshape(len(x), *board.shape, 3).argmax(-1)
            right.append((guess == board).mean(-1))
            legal.append(is_legal)
        return {"legal": np.vstack(legal).mean(), "probe": np.hstack(right).mean(1).max()}


class MazeGoal:
    """Unseen layouts solved. A tree has one shortest path, so every step must be the true one."""

    def __init__(self, s: Any) -> None:
        self.needs, self.job = {"solved": 0.95}, s.model.positions[0]
        self.architecture = maze_network.architecture(s, self.job)
        self._world, self._train = mazes.world_of(s.world), s.train
        self._test = self._sequences(jax.random.key(_HELD_OUT), "test", 2000)

    def _sequences(self, key: Any, part: Any, number: int) -> Batch:
        """The authors' form: one question to a maze. The last array marks the path."""
        problems = mazes.draw(self._world, key, part, number)
        tokens = np.pad(np.asarray(problems.with_paths), ((0, 0), (0, 1)))
        asked = tokens.shape[1] - self._world.lattice.cells - 1
        tokens[np.arange(number), asked + problems.maze.length] = Token.PATH_END
        place = np.arange(1, tokens.shape[1]) - asked
        in_path = (place >= 0) & (place <= problems.maze.length[:, None])
        return tokens[:, :-1], tokens[:, 1:], in_path

    def batches(self, seed: int) -> Iterator[Batch]:
        size = self._train.batch_size
        for index in count():
            key = jax.random.fold_in(jax.random.key(seed), index)
            tokens, following, scored = self._sequences(key, "train", 3 * _DRAWN // size * size)
            if self._train.loss == "all":
                scored = np.cumsum(scored[:, ::-1], 1)[:, ::-1] > 0
            yield from batches((tokens, following, scored), size)

    def scores(self, forward: Forward) -> dict[str, float]:
        solved = [
            ((forward(tokens)[0].argmax(-1) == following) | ~in_path).all(1)
            for tokens, following, in_path in batches(self._test, 50)
        ]
        return {"solved": np.hstack(solved).mean()}
