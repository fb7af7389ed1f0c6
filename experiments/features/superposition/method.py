"""Train stacks of small ReLU models on sparse features, and see how they store them."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from toys.analysis.geometry.spectra import unit
from toys.models.minimal.bottleneck import Bottleneck
from toys.training.job import Context, Job, Trained, fit
from toys.training.microbatches import in_microbatches
from toys.training.optimizers import adamw
from toys.worlds.features.sparse_features import independent, thinned
from toys.worlds.randomness import generator_of

from .spec import PLANE_DENSITIES, STORED, Phases, Settings
from .theory import boundary

SHAPES = {  # each polytope's dimensions and vertices
    "pairs": [(1, 2)],
    "pentagons": [(2, 5)],
    "solids": [(3, 4), (2, 3), (3, 8)],
}
NEAR = 0.005  # how close a feature's dimensionality must be to a polytope's
TEST_BATCHES = 32


# === The models ===
class Stack(NamedTuple):
    width: int
    densities: Float[np.ndarray, " cells"]
    importances: Float[np.ndarray, "cells features"]
    restarts: int = 1
    relu: bool = True
    microbatch: int | None = None  # cells at a time on a CPU, if all would overflow its cache


def phase_axes(s: Phases) -> tuple[np.ndarray, np.ndarray]:
    """The densities, and the second feature's importances."""
    return np.geomspace(1, 0.01, s.side), np.geomspace(0.1, 10, s.side)


def stacks(s: Settings) -> dict[str, Stack]:
    falling = s.world.decay ** np.arange(s.world.features)
    densities = np.array(s.world.densities)
    counted = s.model.width, densities, np.tile(falling, (len(densities), 1))
    density, second = (each.ravel() for each in np.meshgrid(*phase_axes(s.phases), indexing="ij"))
    cells, restarts = s.geometry.densities, s.phases.restarts
    return {
        "relu": Stack(*counted),
        "linear": Stack(*counted, relu=False),
        "plane": Stack(2, np.array(PLANE_DENSITIES), np.ones((len(PLANE_DENSITIES), 5)), restarts),
        "phases": Stack(1, density, np.column_stack([0 * second + 1, second]), restarts),
        "geometry": Stack(
            s.geometry.width,
            np.geomspace(1, 0.05, cells),
            np.ones((cells, s.geometry.features)),
            microbatch=1,
        ),
    }


def errors(
    models: Any,
    densities: Float[Array, " cells"],
    importances: Float[Array, "cells features"],
    draws: Float[Array, "features batch"],
) -> Float[Array, "cells restarts"]:
    """Each model's squared error, weighted by importance. Every cell thins the same draws."""

    def of_cell(restarts: Any, density: Array, importance: Array) -> Array:
        x = thinned(draws, density)
        squared = jax.vmap(lambda model: jnp.square(model(x) - x).mean(1))(restarts)
        return jnp.mean(squared * importance, 1)

    return jax.vmap(of_cell)(models, densities, importances)


@jax.jit
def held_out_errors(models: Any, densities: Array, importances: Array, key: PRNGKeyArray) -> Array:
    def of_batch(key: PRNGKeyArray) -> Array:
        draws = jax.random.uniform(key, (importances.shape[1], 1024))
        return errors(models, densities, importances, draws)

    return jnp.mean(jax.lax.map(of_batch, jax.random.split(key, TEST_BATCHES)), 0)


def jobs(s: Settings) -> dict[str, Job]:
    def job(stack: Stack) -> Job:
        cells, features = stack.importances.shape
        scale = s.model.scale * (2 / (stack.width + features)) ** 0.5

        def init(context: Context) -> Any:
            make = partial(Bottleneck, features, stack.width, scale=scale, relu=stack.relu)
            keys = jax.random.split(context.key, (cells, stack.restarts))
            return jax.vmap(jax.vmap(lambda key: make(key=key)))(keys)

        def loss(models: Any, context: Context) -> Array:
            draws = jax.random.uniform(context.key, (features, s.train.batch_size))

            def mean_error(models: Any, chosen: Array) -> Array:
                part = models, jnp.asarray(stack.densities), jnp.asarray(stack.importances)
                if stack.microbatch:
                    part = jax.tree.map(lambda x: x[chosen], part)
                return errors(*part, draws).sum(1).mean()

            mean = in_microbatches(mean_error, stack.microbatch)(models, jnp.arange(cells))
            return jnp.multiply(cells, mean)

        return fit(init, loss, adamw(s.train), steps=s.train.steps)

    return {name: job(stack) for name, stack in stacks(s).items()}


# === Demonstrating superposition: how many features are stored ===
def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    def ranked(name: str) -> Float[np.ndarray, "restarts cells width features"]:
        """The weights, with each cell's best restart first."""
        models, stack = trained[name].model, stacks(s)[name]
        weights = np.asarray(models.weight[...], float)
        if stack.restarts == 1:
            return weights.swapaxes(0, 1)
        scores = np.asarray(held_out_errors(models, stack.densities, stack.importances, key))
        return np.asarray(weights[np.arange(len(weights)), np.argsort(scores, 1).T])

    weights = {name: ranked(name) for name in trained}
    found: dict[str, Any] = {
        "plane/arrows": weights["plane"][0],
        "pentagons": by_density(PLANE_DENSITIES, is_pentagon(weights["plane"]).mean(0)),
        "phases": phases(s.phases, np.abs(weights["phases"][:, :, 0])),
    }
    for name in ("relu", "linear"):
        own = weights[name][0]
        stored = np.linalg.norm(own, axis=1) >= STORED
        first = (stored == (np.arange(s.world.features) < s.model.width)).all(1)
        found[name] = by_density(s.world.densities, stored.sum(1))
        found[f"{name}/first-only"] = first.mean()
        found[f"{name}/first-only-when-dense"] = first[np.argmax(s.world.densities)]
        found[f"{name}/gram"] = (own.mT @ own).astype(np.float16)
    many = weights["geometry"][0]
    random_directions = unit(generator_of(key).normal(size=many.mT.shape)).mT
    turned = random_directions * np.linalg.norm(many, axis=1)[:, None]
    for name, each in {"geometry": many, "random": turned}.items():
        found[name] = geometry(each, stacks(s)["geometry"].densities)
    return found


def by_density(densities: Iterable[float], values: np.ndarray) -> dict[str, Any]:
    return {f"{density:g}": value for density, value in zip(densities, values, strict=True)}


def is_pentagon(weights: Float[np.ndarray, "*models 2 5"]) -> np.ndarray:
    angles = np.sort(np.degrees(np.arctan2(weights[..., 1, :], weights[..., 0, :])))
    gaps = np.diff(angles, append=angles[..., :1] + 360)
    return np.asarray(((abs(gaps - 72) < 5) & (np.linalg.norm(weights, axis=-2) >= STORED)).all(-1))


# === Superposition as a phase change ===
def phases(s: Phases, norms: Float[np.ndarray, "restarts cells 2"]) -> dict[str, Any]:
    (density, second) = phase_axes(s)
    lesser = norms.min(2).reshape(-1, s.side, s.side)
    shared, predicted = lesser >= STORED, density[:, None] < boundary(second)
    return {
        "best": lesser[0],
        "averaged": lesser[:-1].mean(0),
        "agreement": (shared[0][predicted].mean() + 1 - shared[0][~predicted].mean()) / 2,
        "between": np.mean((lesser[0] > 0.25) & (lesser[0] < 0.75)),
        "averaged-between": np.mean(abs(lesser[:-1].mean(0) - 0.5) < 0.25),
        "unanimous": (shared == shared[0]).all(0).mean(),
    }


# === The geometry of superposition ===
def dimensionality(weights: Float[np.ndarray, "*models width features"]) -> np.ndarray:
    """The fraction of a dimension that each feature has to itself."""
    gram = weights.mT @ weights
    return np.asarray(np.linalg.diagonal(gram) ** 2 / np.maximum(np.square(gram).sum(-1), 1e-300))


def geometry(weights: np.ndarray, densities: np.ndarray) -> dict[str, Any]:
    """A polytope's features all have its fraction, and are orthogonal to all but each other.

    Dense features have no preferred basis, and very sparse ones no distinct fractions.
    """
    fractions = dimensionality(weights)
    stored = np.linalg.norm(weights, axis=1) >= STORED
    directions = unit(weights.mT) * stored[..., None]
    linked = abs(directions @ directions.mT) > 0.1
    counted = stored & ((densities < 1) & (densities >= 1 / 7))[:, None]
    found = {
        "shares": fractions.astype(np.float32),
        "per-feature": weights.shape[1] / np.square(weights).sum((1, 2)),
    }
    for name, shapes in SHAPES.items():
        fitting = [(abs(fractions - d / k) < NEAR) & (linked.sum(2) == k) for d, k in shapes]
        inside = [fits & counted & ~(linked & ~fits[:, None]).any(2) for fits in fitting]
        found[name] = np.sum(inside) / max(counted.sum(), 1)
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """The same draws at each density. Examples are columns, as the models take them."""
    shape = s.world.features, count
    return {"features": jnp.stack([independent(key, shape, p) for p in s.world.densities])}
