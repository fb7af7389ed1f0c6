"""Which of a dictionary's latents stand for a class, as chosen by shallow decision trees."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

Labelled = tuple[Float[np.ndarray, "count latents"], Int[np.ndarray, " count"]]
_CANDIDATES = 32
_LEAST_GAIN = 0.03  # of a class's impurity, for a split to be worth another latent


class Selection(NamedTuple):
    """The latents that stand for each class, and how well they name it.

    A class that is missing from the held-out examples has an F1 of NaN.
    """

    latents: Bool[np.ndarray, "classes latents"]
    f1: Float[np.ndarray, " classes"]


def select_latents(fitted: Labelled, held_out: Labelled, classes: int, depth: int) -> Selection:
    """One tree tells each class from the rest, by latents that are more active in it."""
    from sklearn.tree import DecisionTreeClassifier  # slow to import

    (code, labels), (new_code, new_labels) = fitted, held_out
    mean, spread = code.mean(0), code.std(0) + 1e-30
    chosen, f1 = np.zeros((classes, code.shape[1]), bool), np.full(classes, np.nan)
    for label in range(classes):
        inside, truth = labels == label, new_labels == label
        lift = (code[inside].mean(0) - mean) / spread if inside.any() else np.zeros_like(mean)
        candidates = np.argsort(-lift)[: min(_CANDIDATES, np.sum(lift > 0))]
        guess = np.zeros_like(truth)
        if len(candidates):
            gain = _LEAST_GAIN * 2 * inside.var()
            tree = DecisionTreeClassifier(
                max_depth=depth, min_impurity_decrease=gain, random_state=0
            )
            guess = tree.fit(code[:, candidates], inside).predict(new_code[:, candidates])
            chosen[label, candidates] = tree.feature_importances_ > 0
        if truth.any():
            f1[label] = 2 * np.sum(guess & truth) / (guess.sum() + truth.sum())
    return Selection(chosen, f1)
