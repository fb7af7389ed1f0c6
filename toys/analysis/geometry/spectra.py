"""Spectral embeddings, principal components, and how far two subspaces agree."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Rows = Float[np.ndarray, "count width"]


class Principal(NamedTuple):
    """The principal components of some vectors, largest first."""

    sizes: Float[np.ndarray, " components"]  # eigenvalues of the centred Gram matrix
    modes: Float[np.ndarray, "count components"]  # unit vectors; zero where there is no variance
    axes: Float[np.ndarray, "width components"]


def unit(x: Float[np.ndarray, "*count width"]) -> Float[np.ndarray, "*count width"]:
    """The vectors scaled to unit length, in float64. A zero vector stays zero."""
    x = np.asarray(x, float)
    return np.asarray(x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-300))


def spectral_embedding(matrix: Float[np.ndarray, "count count"], rank: int | None = None) -> Rows:
    """Embed the rows of a symmetric matrix by its scaled eigenvectors.

    Columns in order of |eigenvalue|. At full rank their Gram matrix is |matrix|.
    """
    values, vectors = np.linalg.eigh(matrix)
    kept = np.argsort(-np.abs(values))[:rank]
    return np.asarray(vectors[:, kept] * np.sqrt(np.abs(values[kept])))


def principal(x: Rows) -> Principal:
    """Principal component analysis of the rows, after centring them."""
    modes, sizes, axes = np.linalg.svd(x - np.mean(x, 0, dtype=float), full_matrices=False)
    return Principal(sizes**2, modes * (sizes > 1e-10 * sizes[0]), axes.T)


def overlap(first: Rows, second: Rows) -> float:
    """The mean squared cosine of the angles between two spans, given by orthonormal columns."""
    return float(np.square(first.T @ second).sum() / first.shape[1])


def canonical_correlations(x: Rows, y: Rows) -> Float[np.ndarray, " width"]:
    """The canonical correlations between two sets of variables.

    One for each column of `y`, largest first, and zero for those that `x` is too narrow for.
    """
    found = np.linalg.svd(principal(x).modes.T @ principal(y).modes, compute_uv=False)
    return np.pad(np.minimum(found, 1), (0, y.shape[1] - len(found)))
