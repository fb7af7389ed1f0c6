"""A paper's own probe, in the one form that a user applies to a model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike
from scipy.special import expit

from toys.errors import InputError
from toys.models.sites import observe


@dataclass(frozen=True)
class SiteProbe:
    """A trained probe, with the site that it reads. `Results.probe` returns one."""

    site: str
    """The name of the site."""
    classes: tuple[str, ...]
    """What each place on the last axis of the probabilities stands for."""
    width: int
    _classify: Callable[[Float[np.ndarray, "count width"]], Array | np.ndarray] = field(repr=False)
    directions: Float[Array, "outputs classes width"] | None = field(default=None, repr=False)
    """The direction of each output's classes, as [output, class, width], if they are kept."""

    def probabilities(self, activations: ArrayLike) -> Float[np.ndarray, "*batch outputs classes"]:
        """Each output's distribution over `classes`, from the site's activations, [..., width]."""
        x = np.asarray(activations)
        if x.shape[-1:] != (self.width,):
            raise InputError(
                f"This probe reads {self.site}, of width {self.width}, not the shape {x.shape}."
            )
        found = np.asarray(self._classify(x.reshape(-1, self.width)))
        return found.reshape(*x.shape[:-1], *found.shape[1:])

    def read(
        self, model: Callable[..., Any], *inputs: Any, edit: Any = None
    ) -> Float[np.ndarray, "*batch outputs classes"]:
        """Run the model, with any `edit` as `observe` takes it, and give the probabilities."""
        return self.probabilities(observe(model, *inputs, read=self.site, edit=edit)[1][self.site])


def logistic(
    weights: Float[np.ndarray, "width+1 outputs"], x: Float[np.ndarray, "count width"]
) -> Float[np.ndarray, "count outputs 2"]:
    """Two classes, from the map to the second's log odds. Its last row is the bias."""
    odds = x @ weights[:-1] + weights[-1]
    return np.asarray(expit(np.stack([-odds, odds], -1)))


class FittedOnUse(SiteProbe):
    """A probe with weights that no job trains, so that a run does not store them.

    `fit` gives them when they are first needed, and `classify` takes them and the activations.
    """

    def __init__(
        self,
        site: str,
        classes: tuple[str, ...],
        width: int,
        fit: Callable[[], np.ndarray],
        classify: Callable[[np.ndarray, np.ndarray], Array | np.ndarray] = logistic,
        directions: Float[Array, "outputs classes width"] | None = None,
    ) -> None:
        super().__init__(site, classes, width, lambda x: classify(self.weights(), x), directions)
        self.weights: Callable[[], np.ndarray] = cache(fit)
