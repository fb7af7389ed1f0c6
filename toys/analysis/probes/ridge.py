"""Linear regression: from a stream of batches in the memory of one, or of a limited rank."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from toys.errors import InputError


class Ridge(NamedTuple):
    """A linear regression for each site."""

    weight: Float[np.ndarray, "*sites width targets"]
    bias: Float[np.ndarray, "*sites 1 targets"]

    def __call__(
        self, x: Float[Array, "*sites count width"]
    ) -> Float[Array, "*sites count targets"]:
        return x @ self.weight + self.bias


def fit_ridge(batches: Iterable[tuple[ArrayLike, ArrayLike]], penalty: float = 1e-6) -> Ridge:
    """Ridge regression, streamed over batches of activations and targets.

    `penalty` is relative to the mean variance of the inputs. The sums are float64 on the host:
    float32 would lose a direction of low variance, however well it predicts.
    """
    count, sums = 0, [np.zeros(())] * 4
    for inputs, targets in batches:
        x, y = np.asarray(inputs, float), np.asarray(targets, float)
        parts = x.sum(-2, keepdims=True), y.sum(-2, keepdims=True), x.mT @ x, x.mT @ y
        count, sums = count + len(y), [a + b for a, b in zip(sums, parts, strict=True)]
    if not count:
        raise InputError("A regression needs at least one example.")
    mean_x, mean_y, xx, xy = (total / count for total in sums)
    xx, xy = xx - mean_x.mT @ mean_x, xy - mean_x.mT @ mean_y
    variance = np.linalg.diagonal(xx).mean(-1)[..., None, None]
    weight = np.linalg.solve(xx + (penalty * variance + 1e-30) * np.eye(xx.shape[-1]), xy)
    return Ridge(weight, mean_y - mean_x @ weight)


def reduced_rank(
    x: Float[np.ndarray, "count width"], y: Float[np.ndarray, "count targets"], rank: int
) -> tuple[Float[np.ndarray, "width rank"], Float[np.ndarray, "rank targets"]]:
    """The two factors of the best linear map of that rank, with no intercept."""
    weight = np.linalg.lstsq(x, y)[0]
    kept = np.linalg.svd(x @ weight, full_matrices=False)[2][:rank]
    return weight @ kept.T, kept
