"""The copy task as next-token prediction: a start, a string, a separator, the string, an end."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from toys.worlds import notation

MARKERS = 3  # tokens of an example besides its two strings


@dataclass(frozen=True)
class Repeating:
    """Examples such as "$ a b c | a b c .", over an alphabet of `letters`.

    Each method gives `tokens`, the `next` token after each, and where that is a `copied` letter or
    any part of an `answer`, which includes its end.
    """

    letters: int = 26

    @property
    def vocabulary(self) -> list[str]:
        """The text of each token."""
        return [*notation.Symbols(self.letters).vocabulary, "$", "|", "."]

    def examples(self, strings: Int[Array, "batch length"]) -> dict[str, Array]:
        """One example to a row."""
        count, length = strings.shape
        places = jnp.broadcast_to(jnp.arange(2 * length + MARKERS), (count, 2 * length + MARKERS))
        letters = jnp.pad(jnp.asarray(strings), ((0, 0), (1, length + 2)))
        return self._written(letters, places, jnp.full_like(places, length))

    def packed(
        self, key: PRNGKeyArray, count: int, lengths: range, context: int
    ) -> dict[str, Array]:
        """Rows of `context` tokens, filled with examples of uniform length. The last may be cut."""
        length_key, letter_key = jax.random.split(key)
        most, time = context // (2 * lengths[0] + MARKERS) + 1, jnp.arange(context + 1)
        drawn = jax.random.randint(length_key, (count, most), lengths[0], lengths[-1] + 1)
        sizes = 2 * drawn + MARKERS
        example = (time[:, None] >= sizes.cumsum(1)[:, None]).sum(2)
        starts, own = (jnp.take_along_axis(x, example, 1) for x in (sizes.cumsum(1) - sizes, drawn))
        letters = jax.random.randint(letter_key, example.shape, 0, self.letters)
        return self._written(letters, time - starts, own)

    def _written(self, letters: Array, places: Array, lengths: Array) -> dict[str, Array]:
        """`places` count from the start of each token's example, whose string has `lengths`."""
        ends, in_answer = places == 2 * lengths + 2, places > lengths + 1
        source = jnp.arange(places.shape[1]) - in_answer * (lengths + 1)
        markers = [places == 0, places == lengths + 1, ends]
        ids = [self.letters + index for index in range(MARKERS)]
        tokens = jnp.select(markers, ids, jnp.take_along_axis(letters, source, 1))
        found = {"tokens": tokens[:, :-1], "next": tokens[:, 1:], "answer": in_answer[:, 1:]}
        return found | {"copied": (in_answer & ~ends)[:, 1:]}

    def encode(self, text: notation.Text) -> Int[np.ndarray, " time"]:
        """The tokens of a text such as "$abc|"."""
        return notation.encode(notation.split(text, r"[a-z$|.]"), self.vocabulary)

    def decode(self, tokens: ArrayLike) -> Any:
        """The text of each token."""
        return notation.decode(tokens, self.vocabulary)


def with_duplicate(random: np.random.Generator, strings: np.ndarray, size: int) -> np.ndarray:
    """Each string with a run of `size` letters from its first half written again in its second.

    A letter follows both runs, so a copier that looks up that many letters or fewer must guess.
    """
    (count, length), rows = strings.shape, np.arange(len(strings))[:, None]
    first, second = random.integers(length // 2 - size, size=(2, count, 1)) + np.arange(size)
    planted = strings.copy()
    planted[rows, length // 2 + second] = strings[rows, first]
    return planted


def ngram_copies(strings: np.ndarray, size: int) -> np.ndarray:
    """Which strings can be copied by looking up the last `size` tokens, with no guess."""
    padded = np.pad(strings, ((0, 0), (size, 0)), constant_values=-1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, size + 1, 1)
    return np.array(
        [len({(*w,) for w in each}) == len({(*w[:-1],) for w in each}) for each in windows.tolist()]
    )
