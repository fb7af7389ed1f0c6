"""Whether embeddings of a square grid's cells, numbered row by row, reflect its geometry."""

import numpy as np
from jaxtyping import Float, Int

from toys.analysis.geometry.spectra import unit

Embeddings = Float[np.ndarray, "cells size"]


def gaps(cells: int) -> Int[np.ndarray, "2 cells cells"]:
    """How many rows, and how many columns, lie between each pair."""
    places = np.stack(np.divmod(np.arange(cells), round(cells**0.5)))
    return np.asarray(np.abs(places[:, :, None] - places[:, None]))


def cosines(embeddings: Embeddings) -> Float[np.ndarray, "cells cells"]:
    """The cosine similarity between every two cells' embeddings."""
    return np.asarray(unit(embeddings) @ unit(embeddings).T)


def neighbour_fraction(embeddings: Embeddings) -> float:
    """Of each cell's k nearest by cosine, the fraction that touch it, where k is how many do."""
    touching = gaps(len(embeddings)).max(0) == 1
    distance = np.where(np.eye(len(embeddings)), np.inf, -cosines(embeddings))
    nearest = distance.argsort(1).argsort(1) < touching.sum(1, keepdims=True)
    return float((nearest & touching).sum() / touching.sum())


def gap_fit(embeddings: Embeddings) -> tuple[Float[np.ndarray, "side side"], float]:
    """The mean cosine of distinct cells at each (row, column) gap, and the R² of those means."""
    side, pairs = round(len(embeddings) ** 0.5), np.triu_indices(len(embeddings), 1)
    rows, columns = gaps(len(embeddings))
    group, values = (side * rows + columns)[pairs], cosines(embeddings)[pairs]
    means = np.append(np.nan, np.bincount(group, values)[1:] / np.bincount(group)[1:])
    return means.reshape(side, side), float(1 - (values - means[group]).var() / values.var())


def unfold(embeddings: Embeddings, cells: Int[np.ndarray, " kept"]) -> Float[np.ndarray, "cells 2"]:
    """An Isomap of some cells' directions, with NaN for the others. A quarter are neighbours."""
    from sklearn.manifold import Isomap  # slow to import

    points = np.full((len(embeddings), 2), np.nan)
    isomap = Isomap(n_neighbors=len(embeddings) // 4, eigen_solver="dense")
    points[cells] = isomap.fit_transform(unit(embeddings[cells]))
    return points
