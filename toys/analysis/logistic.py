"""Logistic probes for many yes/no labels at once, fitted to a set that fits in memory."""

import warnings
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float

Inputs = Float[np.ndarray, "count width"]
_ITERATIONS = 100


def fit_logistic(
    x: Inputs, labels: Bool[np.ndarray, "count outputs"]
) -> Callable[[Inputs], Float[np.ndarray, "count outputs"]]:
    """A function from inputs to each label's probability.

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
    model = MLPClassifier((), solver="lbfgs", alpha=1.0, max_iter=_ITERATIONS, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((x - mean) @ whiten, labels)
    return lambda new: np.asarray(model.predict_proba((new - mean) @ whiten))
