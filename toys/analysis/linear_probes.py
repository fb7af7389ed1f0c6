"""One call that fits a linear probe to activations held in memory."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.special import softmax

from toys.analysis.probes.logistic import fit_multinomial, without_outliers
from toys.analysis.probes.ridge import fit_ridge
from toys.errors import InputError


@dataclass(frozen=True)
class LinearProbe:
    """A fitted linear probe, which predicts when it is called.

    `classes` is None for a regression. Otherwise each label has a column for each class.
    """

    weight: Float[np.ndarray, "width outputs"]
    bias: Float[np.ndarray, " outputs"]
    target_shape: tuple[int, ...]
    classes: np.ndarray | None = None

    def __call__(self, activations: ArrayLike) -> np.ndarray:
        x = np.asarray(activations, float)
        scores, shape = x @ self.weight + self.bias, x.shape[:-1] + self.target_shape
        if self.classes is None:
            return np.asarray(scores.reshape(shape))
        return np.asarray(self.classes[scores.reshape(*shape, -1).argmax(-1)])

    def probabilities(self, activations: ArrayLike) -> np.ndarray:
        """Each label's distribution over `classes`, on a new last axis."""
        if self.classes is None:
            raise InputError("This probe is a regression, so it has no classes. Call it instead.")
        x = np.asarray(activations, float)
        scores = (x @ self.weight + self.bias).reshape(*x.shape[:-1], *self.target_shape, -1)
        return np.asarray(softmax(scores, -1))

    def score(self, activations: ArrayLike, targets: ArrayLike) -> float:
        """R² over all the targets together, or accuracy for classes."""
        x, y = _rows(activations, targets)
        guesses = self(x).reshape(y.shape)
        if self.classes is not None:
            return float(np.mean(guesses == y))
        return float(1 - np.square(guesses - y).mean() / y.var(0).mean())


def fit_probe(activations: ArrayLike, targets: ArrayLike) -> LinearProbe:
    """Least squares for floating-point targets, and logistic regression for any others.

    `activations` are [..., width]. `targets` have the same leading axes, and any more of their own.
    """
    x, y = _rows(activations, targets)
    shape = np.shape(targets)[np.ndim(activations) - 1 :]
    if y.dtype.kind == "f":
        deviation = np.sqrt(x.var(0).mean()) + 1e-30
        ridge = fit_ridge([(x, y)], 1e-6 * (without_outliers(x, deviation) / deviation) ** 2)
        return LinearProbe(ridge.weight, ridge.bias[0], shape)
    classes = np.unique(y)
    weight = np.zeros((y.shape[1], len(classes), x.shape[1]))
    bias = np.full(weight.shape[:2], -np.inf)  # of a class that a label never takes
    for index, column in enumerate(y.T):
        taken = np.isin(classes, column)
        bias[index, taken] = 0
        if taken.sum() > 1:
            (weight[index, taken],), (bias[index, taken],) = fit_multinomial(x, column[:, None])
    return LinearProbe(weight.reshape(-1, x.shape[1]).T, bias.ravel(), shape, classes)


def _rows(activations: ArrayLike, targets: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.asarray(activations, float), np.asarray(targets)
    if x.ndim < 2 or y.shape[: x.ndim - 1] != x.shape[:-1] or not y.size:
        raise InputError(
            f"Activations of shape {x.shape} need a target for each of their {x.shape[:-1]} "
            f"vectors, but the targets have shape {y.shape}."
        )
    if jnp.issubdtype(y.dtype, jnp.floating):  # sums in 16 bits would round or overflow
        y = y.astype(float)
    for name, values in {"activations": x, "targets": y}.items():
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError(f"Some {name} are NaN or infinite. Leave their rows out.")
    rows = x.reshape(-1, x.shape[-1])
    return rows, y.reshape(len(rows), -1)
