"""The Random Hierarchy Model: a grammar in which each symbol becomes one of a few random tuples."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

Symbols = Int[np.ndarray, "count length"]


class Grammar(NamedTuple):
    """No tuple belongs to two symbols of a level, so a string has only one parse."""

    rules: Int[np.ndarray, "depth symbols synonyms branching"]  # from the root down

    @classmethod
    def draw(
        cls, random: np.random.Generator, symbols: int, synonyms: int, branching: int, depth: int
    ) -> "Grammar":
        shape = symbols, synonyms
        codes = [random.choice(symbols**branching, shape, replace=False) for _ in range(depth)]
        return cls(np.stack(np.unravel_index(codes, (symbols,) * branching), -1).astype(np.uint8))

    def sample(self, random: np.random.Generator, count: int) -> list[Symbols]:
        """Each level of some trees, from their roots to their tokens."""
        _, symbols, synonyms, branching = self.rules.shape
        levels = [random.integers(symbols, size=(count, 1), dtype=np.uint8)]
        for rules in self.rules:
            chosen = random.integers(synonyms, size=levels[-1].shape, dtype=np.uint16)
            chosen += levels[-1].astype(np.uint16) * np.uint16(synonyms)
            levels.append(rules.reshape(-1, branching).take(chosen, 0).reshape(count, -1))
        return levels
