"""Turning a world's own words into tokens, and back."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from string import ascii_letters
from typing import Any

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from toys.errors import InputError, did_you_mean

Text = str | Iterable[str]  # as it is written, or as `decode` gives it


def split(text: Text, word: str) -> list[str]:
    """The words of a text, without any spaces inside them. Other characters become words too."""
    pattern = re.compile(rf"{word}|[^\s,]+", re.I)
    if not isinstance(text, str):
        items = [*map(str, text)]
        if several := [each for each in items if len(pattern.findall(each)) > 1]:
            raise InputError(
                f"Encode one sequence at a time. In a list, each item is one token, unlike "
                f"{several[0]!r}."
            )
        text = " ".join(items)
    return ["".join(each.split()) for each in pattern.findall(text)]


def encode(words: Iterable[str], vocabulary: Sequence[str]) -> Int[np.ndarray, " time"]:
    """Each word's place in the vocabulary."""
    tokens = []
    for word in words:
        if word not in vocabulary:
            raise InputError(f"This world has no token {word!r}.{did_you_mean(word, vocabulary)}")
        tokens.append(vocabulary.index(word))
    return np.array(tokens, np.int32)


def decode(tokens: ArrayLike, vocabulary: Sequence[str]) -> Any:
    """A word for each token, in lists that are nested as the tokens are."""
    ids = np.asarray(tokens)
    if ids.size and (ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= len(vocabulary)):
        raise InputError(f"This world's tokens are whole numbers from 0 to {len(vocabulary) - 1}.")
    return np.array(vocabulary)[ids.astype(int)].tolist()


@dataclass(frozen=True)
class Symbols:
    """An alphabet. Its symbols are written a to z and then A to Z, or beyond 52, as numbers."""

    count: int

    @property
    def vocabulary(self) -> list[str]:
        """The text of each token."""
        return (
            [*ascii_letters[: self.count]] if self.count <= 52 else [*map(str, range(self.count))]
        )

    def encode(self, text: Text) -> Int[np.ndarray, " time"]:
        """The tokens of symbols such as "a b c" or "abc"."""
        return encode(split(text, "[a-z]"), self.vocabulary)

    def decode(self, tokens: ArrayLike) -> Any:
        """The symbol of each token."""
        return decode(tokens, self.vocabulary)
