"""Concept directions and category vectors in an unembedding, under the causal inner product."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Int

from toys.analysis.geometry.spectra import unit

Vectors = Float[np.ndarray, "*count width"]


def whitener(unembedding: Float[np.ndarray, "tokens width"]) -> Callable[[Vectors], Vectors]:
    """Maps rows to a space whose ordinary inner product is the causal one."""
    mean = unembedding.mean(0, dtype=float)
    variances, axes = np.linalg.eigh((centred := unembedding - mean).T @ centred / len(centred))
    used = variances > 1e-13 * variances[-1]
    root = axes[:, used] / np.sqrt(variances[used]) @ axes[:, used].T
    return lambda rows: np.asarray((rows - mean) @ root)


def left_out_directions(differences: Vectors, groups: Int[np.ndarray, " count"]) -> Vectors:
    """For each pair's difference, the concept's direction from the pairs of other groups."""
    return unit((groups[:, None] != groups) @ differences)


def concept_cosines(differences: Sequence[Vectors]) -> Float[np.ndarray, "concepts concepts"]:
    """The absolute cosine between the mean directions of every two concepts."""
    directions = unit(np.array([each.mean(0) for each in differences]))
    return np.asarray(np.abs(directions @ directions.T))


def category_vector(members: Float[np.ndarray, "count width"]) -> Float[np.ndarray, " width"]:
    """The direction in which whitened members agree most, scaled to their mean's height.

    Their covariance is shrunk, since in the ideal case the direction lies in its null space.
    """
    from sklearn.covariance import ledoit_wolf_shrinkage

    mean = members.mean(0)
    _, sizes, axes = np.linalg.svd(members - mean, full_matrices=False)
    variances, shrinkage = sizes**2 / len(members), max(ledoit_wolf_shrinkage(members), 1e-6)
    floor = shrinkage * variances.sum() / len(mean) + 1e-300
    # The inverse of the shrunk covariance, times `floor`, without forming it.
    direction = unit(
        mean - (axes @ mean) * (1 - floor / (floor + (1 - shrinkage) * variances)) @ axes
    )
    return np.asarray(direction @ mean * direction)


def membership(x: Vectors, vector: Float[np.ndarray, " width"]) -> Float[np.ndarray, "*count"]:
    """How far along a category's vector each row lies, with 1 for an ideal member."""
    return np.asarray(x @ vector / (vector @ vector))
