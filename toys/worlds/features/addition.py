"""The table of sums modulo a number, split in two, with some training labels drawn at random."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int


class Sums(NamedTuple):
    """Pairs of numbers, and the labels that are given for their sums."""

    pairs: Int[np.ndarray, "count 2"]
    labels: Int[np.ndarray, " count"]


class Table(NamedTuple):
    """The table of modular addition, split into training and test pairs."""

    train: Sums
    test: Sums


def split_table(
    random: np.random.Generator, modulus: int, fraction: float, corrupted: float = 0.0
) -> Table:
    """`fraction` of the pairs train. The first `corrupted` of those get a uniform label."""
    pairs = np.column_stack(np.divmod(random.permutation(modulus**2), modulus)).astype(np.int32)
    labels, count = pairs.sum(1, dtype=np.int32) % modulus, int(fraction * modulus**2)
    redrawn = int(corrupted * count)
    labels[:redrawn] = random.integers(modulus, size=redrawn)
    return Table(Sums(pairs[:count], labels[:count]), Sums(pairs[count:], labels[count:]))
