"""Features that are mostly absent: independent ones, a tree of them, and circles."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

_BRANCHES, _CHILDREN, _CHILDLESS = 3, 3, 8
_BRANCH_PROBABILITY, _CHILD_PROBABILITY = 0.2, 0.2


def independent(key: PRNGKeyArray, shape: tuple[int, ...], density: Array | float) -> Array:
    """Uniform on [0, 1] with probability `density`, and otherwise zero. One draw decides both."""
    return thinned(jax.random.uniform(key, shape), density)


def thinned(uniform: Array, density: Array | float) -> Array:
    """The features that `independent` makes of these draws from [0, 1]."""
    values = uniform / density
    return jnp.where(values < 1, values, 0)


def two_circles(
    key: PRNGKeyArray, count: int, axes: Float[Array, "4 width"]
) -> tuple[Float[Array, "count width"], Int[Array, " count"]]:
    """Points on the unit circle in the first two axes or in the last two, and which it was."""
    turns = 2 * jax.random.uniform(key, (count, 1))
    flat = jnp.hstack([jnp.cos(2 * jnp.pi * turns), jnp.sin(2 * jnp.pi * turns)])
    return jnp.where(turns < 1, flat @ axes[:2], flat @ axes[2:]), (turns[:, 0] >= 1).astype(int)


def _tree() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each feature's parent, or -1; which features each outcome turns on; and its probability."""
    parents = np.full(_BRANCHES * (1 + _CHILDREN) + _CHILDLESS, -1)
    probabilities = np.full(len(parents), (1 - _BRANCHES * _BRANCH_PROBABILITY) / _CHILDLESS)
    for first in range(0, len(parents) - _CHILDLESS, 1 + _CHILDREN):
        children = slice(first + 1, first + 1 + _CHILDREN)
        parents[children], probabilities[children] = first, _BRANCH_PROBABILITY * _CHILD_PROBABILITY
        probabilities[first] = _BRANCH_PROBABILITY * (1 - _CHILDREN * _CHILD_PROBABILITY)
    return (
        parents,
        np.eye(len(parents)) + (parents[:, None] == np.arange(len(parents))),
        probabilities,
    )


PARENTS, _PATHS, _CHANCES = _tree()
MEAN_ACTIVE = float(_CHANCES @ _PATHS.sum(1))


class FeatureTree(NamedTuple):
    """One of eleven top features is on. Three of those may also turn on one of three children.

    Features are siblings if `PARENTS` gives them the same number. Magnitudes are Gaussian.
    """

    directions: Float[np.ndarray, "features width"]
    means: Float[np.ndarray, " features"]
    deviations: Float[np.ndarray, " features"]

    def sample(
        self, key: PRNGKeyArray, count: int
    ) -> tuple[Float[Array, "count width"], Float[Array, "count features"]]:
        path_key, size_key = jax.random.split(key)
        chosen = (jax.random.uniform(path_key, (count, 1)) >= np.cumsum(_CHANCES)[:-1]).sum(1)
        top, child = jax.random.normal(size_key, (2, count, 1))  # no more than two are ever on
        sizes = self.means + self.deviations * jnp.where(PARENTS < 0, top, child)
        features = jnp.asarray(_PATHS, sizes.dtype)[chosen] * sizes
        return features @ self.directions, features


def feature_tree(
    random: np.random.Generator,
    cosine: float,
    top: tuple[float, float],
    child: tuple[float, float],
) -> FeatureTree:
    """Siblings have that cosine, and others none. Each level's magnitudes have a mean and s.d."""
    gram = np.where(np.eye(len(PARENTS)), 1, cosine * (PARENTS[:, None] == PARENTS))
    values, vectors = np.linalg.eigh(gram)
    basis = np.linalg.qr(random.normal(size=gram.shape))[0]
    means, deviations = np.where(PARENTS[:, None] < 0, top, child).T
    parts = vectors * np.sqrt(values) @ vectors.T @ basis, means, deviations
    return FeatureTree(*(part.astype(np.float32) for part in parts))
