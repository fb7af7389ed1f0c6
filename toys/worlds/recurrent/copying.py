"""The copy task: read a sequence of symbols, then write it out, forwards or backwards."""

from functools import lru_cache
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

Order = Literal["forward", "reversed"]
HELD_OUT_SHARE = 0.2


class Sequences(NamedTuple):
    """Tokens past a sequence's length are padding, and mean nothing."""

    tokens: Int[Array, "batch time"]
    lengths: Int[Array, " batch"]

    @property
    def mask(self) -> Bool[Array, "batch time"]:
        return jnp.arange(self.tokens.shape[1]) < self.lengths[:, None]

    def targets(self, order: Order) -> Int[Array, "batch time"]:
        if order == "forward":
            return self.tokens
        time = jnp.arange(self.tokens.shape[1])
        mirrored = jnp.where(self.mask, self.lengths[:, None] - 1 - time, time)
        return jnp.take_along_axis(self.tokens, mirrored, axis=1)


class Split(NamedTuple):
    """Distinct sequences in order of length. The last `longest` have the greatest length."""

    tokens: Int[np.ndarray, "count time"]
    lengths: Int[np.ndarray, " count"]
    longest: Int[np.ndarray, ""]

    def sample(self, key: PRNGKeyArray, count: int, *, longest_only: bool = False) -> Sequences:
        size = len(self.lengths)
        rows = jax.random.randint(key, (count,), size - self.longest if longest_only else 0, size)
        tokens, lengths = jnp.asarray(self.tokens)[rows], jnp.asarray(self.lengths)[rows]
        return Sequences(tokens.astype(jnp.int32), lengths.astype(jnp.int32))


class Corpus(NamedTuple):
    """No test sequence is in `train`. `test_longest` is a test set of the greatest length only."""

    train: Split
    test: Sequences
    test_longest: Sequences


@lru_cache(maxsize=8)
def corpus(seed: int, *, symbols: int, lengths: range, train_size: int, test_size: int) -> Corpus:
    """Draw sequences of uniform length, discarding repeats, until each set is full.

    Short sequences run out, so they are rarer than long ones. The test sets together hold at most
    a fifth of the sequences of any length; a small world therefore gets smaller sets than asked.
    """
    generator = np.random.default_rng(seed)
    possible = np.array([min(symbols**length, 2**60) for length in lengths], dtype=float)
    test_cap = np.floor(HELD_OUT_SHARE * possible)
    test_counts = _distinct_counts(test_cap, test_size)
    held_out = test_counts.copy()
    held_out[-1] = min(test_size, test_cap[-1])
    train_counts = _distinct_counts(possible - held_out, train_size)

    train, test = [], []
    for length, trained, tested, held in zip(
        lengths, train_counts, test_counts, held_out, strict=True
    ):
        rows = _distinct_rows(generator, symbols, length, held + trained).astype(np.uint8)
        train.append(rows[held:])
        test.append(rows[:tested])
    longest = rows[:held]
    return Corpus(
        Split(*_pad(train, np.uint8), np.asarray(train_counts[-1], np.int32)),
        Sequences(*_pad(test, np.int32)),  # type: ignore[arg-type]
        Sequences(*_pad([longest], np.int32)),  # type: ignore[arg-type]
    )


def _distinct_counts(available: np.ndarray, total: int) -> np.ndarray:
    """How many of each length are expected once `total` distinct sequences have been drawn."""
    if available.sum() <= total:
        return available.astype(int)
    low, high = 0.0, 50.0 * total
    for _ in range(60):
        draws = (low + high) / 2
        expected = -available * np.expm1(-draws / np.maximum(available, 1))
        low, high = (draws, high) if expected.sum() < total else (low, draws)
    counts: np.ndarray = np.floor(expected).astype(int)
    # Rounding leaves a few over, and the longest sequences are the ones with room for them.
    counts[-1] = min(available[-1], total - counts[:-1].sum())
    return counts


def _distinct_rows(
    generator: np.random.Generator, symbols: int, length: int, count: int
) -> np.ndarray:
    """Uniform sequences without repeats, as the digits of numbers drawn without replacement."""
    numbered = min(length, int(62 / np.log2(symbols)))  # as many digits as fit in an integer
    numbers = generator.choice(symbols**numbered, count, replace=False)
    digits = numbers[:, None] // symbols ** np.arange(numbered) % symbols
    return np.hstack([digits, generator.integers(symbols, size=(count, length - numbered))])


def _pad(groups: list[np.ndarray], dtype: type) -> tuple[np.ndarray, np.ndarray]:
    width = groups[-1].shape[1]
    tokens = np.vstack([np.pad(rows, ((0, 0), (0, width - rows.shape[1]))) for rows in groups])
    lengths = np.concatenate([np.full(len(rows), rows.shape[1], dtype) for rows in groups])
    return tokens.astype(dtype), lengths.astype(dtype)
