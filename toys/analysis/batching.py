"""Evaluating on a large set in bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PyTree


def total(count: Callable[[Any], PyTree], batches: Iterable[Any]) -> Any:
    """The counts of every batch, added up in float64."""
    parts = (jax.tree.map(lambda leaf: np.asarray(leaf, float), count(batch)) for batch in batches)
    return reduce(partial(jax.tree.map, np.add), parts)


def mean_in_batches(
    mean_of: Callable[[Any], Array], examples: PyTree, size: int = 1000
) -> np.ndarray:
    """What `mean_of(examples)` would give. Every leaf has a row per example."""
    summed = total(lambda b: np.asarray(mean_of(b), float) * rows(b), batches(examples, size))
    return np.asarray(summed / rows(examples))


def map_in_batches(function: Callable[[Any], PyTree], examples: PyTree, size: int) -> Any:
    """What `function(examples)` would give, as NumPy arrays with a row per example.

    The last batch is filled up with copies of a row, so that the function compiles once.
    """

    def fill(leaf: np.ndarray) -> np.ndarray:
        return np.pad(leaf, [(0, size - len(leaf))] + [(0, 0)] * (leaf.ndim - 1), "edge")

    parts = [jax.device_get(function(jax.tree.map(fill, b))) for b in batches(examples, size)]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: rows(examples)], *parts)


def batches(examples: PyTree, size: int) -> Iterator[Any]:
    """The examples in consecutive batches of `size`, as NumPy arrays. The last may be smaller."""
    examples = jax.device_get(examples)
    return (take(examples, slice(i, i + size)) for i in range(0, rows(examples), size))


def take(examples: PyTree, index: Any) -> Any:
    """The same rows of every array in a tree."""
    return jax.tree.map(lambda leaf: leaf[index], examples)


def rows(examples: PyTree) -> int:
    """The number of examples in a tree of arrays."""
    return len(jax.tree.leaves(examples)[0])
