"""Logistic probes for many labels at once, fitted to a set that fits in memory."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

Inputs = Float[np.ndarray, "count width"]
_ITERATIONS = 100


def fit_whitened_logistic(
    x: Inputs, labels: Bool[np.ndarray, "count outputs"], hidden: tuple[int, ...] = ()
) -> Callable[[Inputs], Float[np.ndarray, "count outputs"]]:
    """A function from inputs to each label's probability. `hidden` sizes make it a ReLU network.

    The inputs are whitened, so that a faint direction is fitted as well as a strong one: an
    untrained network would otherwise be a weak control. Weights have a unit Gaussian prior.
    """
    from sklearn.exceptions import ConvergenceWarning  # slow to import
    from sklearn.neural_network import MLPClassifier

    mean = x.mean(0, dtype=float)
    variances, axes = np.linalg.eigh((x - mean).T @ (x - mean) / len(x))
    # Directions at the level of float32's rounding hold nothing.
    whiten = axes / np.sqrt(np.maximum(variances, 0) + 1e-10 * np.square(x).mean() + 1e-30)
    # With no hidden layer, this is logistic regression on every label in one fit.
    model = MLPClassifier(hidden, solver="lbfgs", alpha=1.0, max_iter=_ITERATIONS, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((x - mean) @ whiten, labels)
    return lambda new: np.asarray(model.predict_proba((new - mean) @ whiten))


def fit_unscaled_logistic(x: Inputs, labels: Bool[np.ndarray, " count"], penalty: float) -> Any:
    """scikit-learn's logistic regression on the inputs as they are. `penalty` is per example."""
    return _regression(x, labels, penalty * len(x))


def _regression(x: Inputs, labels: np.ndarray, strength: float) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    # scikit-learn 1.10 replaces C by its inverse.
    inverted = "alpha" in LogisticRegression().get_params()
    penalty = {"alpha": strength} if inverted else {"C": 1 / strength}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LogisticRegression(**penalty, max_iter=3 * _ITERATIONS).fit(x, labels)


class Heads(NamedTuple):
    """A softmax probe for each concept."""

    weights: list[Float[np.ndarray, "values width"]]
    biases: list[Float[np.ndarray, " values"]]

    def read(self, x: Inputs) -> Int[np.ndarray, "count concepts"]:
        return np.column_stack([(x @ w.T + b).argmax(1) for w, b in zip(*self, strict=True)])


def fit_multinomial(x: Inputs, labels: Int[np.ndarray, "count concepts"]) -> Heads:
    """Every value must occur. The inputs are scaled as a whole, to unit variance per dimension.

    They are not whitened, since how a probe extends to new combinations depends on their geometry.
    """
    mean = x.mean(0, dtype=float)
    scale, heads = np.std(x - mean) + 1e-30, Heads([], [])
    for column in labels.T:
        model = _regression((x - mean) / scale, column, 0.1)
        weight, bias = model.coef_ / scale, model.intercept_
        if len(weight) == 1:  # two values have one logit
            weight, bias = np.vstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2
        heads.weights.append(weight)
        heads.biases.append(bias - weight @ mean)
    return heads
