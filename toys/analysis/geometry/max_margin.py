"""Whether max-margin readouts of binary concepts depend on the combinations they were fitted to."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from toys.worlds.vision.combinations import every_combination

Edges = Float[np.ndarray, "concepts width"]


class Boundary(NamedTuple):
    """A hyperplane between two classes."""

    weight: Float[np.ndarray, " width"]
    bias: float


def max_margin(points: Float[np.ndarray, "count width"], sides: np.ndarray) -> Boundary:
    """The hard-margin SVM of separable sides, which logistic gradient descent tends to."""
    from sklearn.svm import SVC  # slow to import

    machine = SVC(kernel="linear", C=1e9, tol=1e-6).fit(points, sides)
    return Boundary(machine.coef_[0], machine.intercept_[0])


def box_edges(random: np.random.Generator, concepts: int, cosine: float) -> Edges:
    """Edges of random lengths, turned at random, with the same cosine between every two."""
    turn = np.linalg.qr(random.normal(size=(concepts, concepts)))[0]
    units = np.linalg.cholesky(cosine + (1 - cosine) * np.eye(concepts))
    return np.asarray(random.uniform(1, 2, (concepts, 1)) * units @ turn)


def valid_subsets(random: np.random.Generator, concepts: int, count: int) -> list[np.ndarray]:
    """Training subsets of a box's corners, from which a probe ought to generalise.

    They are by turns one more than half of the corners, and one corner with its neighbours.
    """
    flips = np.array([0, *(1 << bit for bit in range(concepts))])
    return [
        random.integers(2**concepts) ^ flips
        if index % 2
        else random.permutation(2**concepts)[: 2 ** (concepts - 1) + 1]
        for index in range(count)
    ]


class Stability(NamedTuple):
    """How much max-margin probes depend on the subset that they were fitted to."""

    variation: float  # RMS distance of the weights from their mean over subsets, over its length
    error: float  # the same, from 2Δ/|Δ|², where Δ is the concept's mean edge
    transfer: float  # the fraction of fits that classify every corner


def stability(
    corners: Float[np.ndarray, "corners width"], subsets: list[Int[np.ndarray, " chosen"]]
) -> Stability:
    """Fit a max-margin probe to each subset of a box's corners, and compare the probes.

    The corners are in the order of `every_combination`.
    """
    labels = every_combination((2,) * round(np.log2(len(corners))))
    fits = [[max_margin(corners[s], column[s]) for column in labels.T] for s in subsets]
    weights, biases = (np.array([[fit[i] for fit in row] for row in fits]) for i in (0, 1))
    edges = (2 * labels.T - 1) @ corners / (len(corners) / 2)

    def distance(target: np.ndarray) -> float:
        return float(np.sqrt(np.mean(np.square(weights - target).sum(-1) / (target**2).sum(-1))))

    right = (weights @ corners.T + biases[..., None] > 0) == labels.T
    predicted = 2 * edges / np.square(edges).sum(1, keepdims=True)
    return Stability(distance(weights.mean(0)), distance(predicted), right.all(-1).mean())
