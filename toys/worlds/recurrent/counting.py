"""The counting languages aⁿbⁿ and aⁿbⁿcⁿ."""

from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int
from numpy.typing import ArrayLike

from toys.worlds import notation


@dataclass(frozen=True)
class Counting:
    """Strings of `letters` equally long blocks. The last token, written ".", ends a string."""

    letters: int = 2

    @property
    def vocabulary(self) -> list[str]:
        """The text of each token."""
        return [*ascii_lowercase[: self.letters], "."]

    def strings(self, counts: Int[Array, " batch"], most: int) -> dict[str, Array]:
        """The string of each count n, in room for n = `most`, filled up with the end token.

        `next` is the token after each of the `tokens`. It is `scored` up to the string's end, and
        `determined` from the first b on, when n is known.
        """
        time, counts = jnp.arange(self.letters * most + 1), jnp.asarray(counts)[:, None]
        tokens = jnp.minimum(time // counts, self.letters)
        scored: Bool[Array, "batch time"] = tokens[:, :-1] < self.letters
        found = {"tokens": tokens[:, :-1], "next": tokens[:, 1:], "scored": scored}
        return found | {"determined": scored & (tokens[:, :-1] > 0)}

    def encode(self, text: notation.Text) -> Int[np.ndarray, " time"]:
        """The tokens of a string such as "aabb."."""
        return notation.encode(notation.split(text, r"[a-z.]"), self.vocabulary)

    def decode(self, tokens: ArrayLike) -> Any:
        """The letter of each token."""
        return notation.decode(tokens, self.vocabulary)
