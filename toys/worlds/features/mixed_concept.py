"""Gaussian noise in which six coordinates depend on a yes/no concept, seen through a random mix."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

# A coordinate is (y + inner * e1)² + slope * y + outer * e2, so the classes differ in variance.
_INNER = np.array([0.3, 0.1, 0.3, 0.5, 0.5, 0.25])
_SLOPE = np.array([0.3, -0.7, 0.5, -0.7, -0.8, -0.2])
_OUTER = np.array([0, 0, 0.2, 0.1, 0.1, 0.1])
_MIXED_VARIANCE = 0.02  # of a coordinate, at any width: 200 terms with weights of s.d. 0.01


class Labelled(NamedTuple):
    """Vectors, and whether each has the concept."""

    x: Float[np.ndarray, "count width"]
    y: Bool[np.ndarray, " count"]


def mixed_concept(random: np.random.Generator, count: int, width: int) -> Labelled:
    """Draw vectors in which six coordinates depend on a concept, and mix all at random."""
    y = random.permutation(np.arange(count) % 2)[:, None]
    x, (inner, outer) = random.normal(size=(count, width)), random.normal(size=(2, count, 6))
    x[:, :6] = (y + _INNER * inner) ** 2 + _SLOPE * y + _OUTER * outer
    mix = random.normal(0, np.sqrt(_MIXED_VARIANCE / width), (width, width))
    return Labelled(x @ mix, y[:, 0] == 1)
