"""Train two-layer linear predictors, and align their hidden layers with the Kalman estimate."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray
from sklearn.metrics import r2_score

from toys.analysis.geometry.spectra import canonical_correlations, principal
from toys.analysis.probes.ridge import reduced_rank
from toys.runs.settings import MAX_STEPS
from toys.training.job import Context, Job, Trained, fit
from toys.worlds.latent.linear_systems import (
    LinearSystem,
    Trajectory,
    Windows,
    random_system,
    windows,
)
from toys.worlds.randomness import generator_of

from .spec import RECOVERIES, Settings, World


# === The system, and the predictors that are trained on one trajectory of it ===
class Predictors(NamedTuple):
    encoder: Float[Array, "conditions features width"]
    decoder: Float[Array, "conditions width targets"]


class Condition(NamedTuple):
    """One job. `shapes` has the lags and width of each of its predictors."""

    radius: float
    length: int
    horizon: int
    shapes: list[tuple[int, int]]
    rate: float
    decays: int = 75
    summed: bool = False  # the authors sum the error in some experiments, which weakens the decay

    @property
    def lags(self) -> int:
        return max(lags for lags, _ in self.shapes)


def conditions(s: Settings) -> dict[str, Condition]:
    w, m = s.world, s.model
    usual = Condition(w.radius, w.length, m.horizon, [(m.lags, m.width)], s.train.learning_rate)
    by_width = [(m.lags, width) for width in sorted(s.sweep.widths)]
    by_lags = [(lags, m.width) for lags in sorted(s.sweep.lags)]
    return {
        "one-step": usual._replace(horizon=1, summed=True),
        "horizon": usual._replace(summed=True),
        "damped": usual._replace(horizon=1, summed=True, radius=w.damped_radius),
        "widths": usual._replace(shapes=by_width, rate=s.sweep.width_rate, decays=150),
    } | {f"length-{n}": usual._replace(length=n, shapes=by_lags) for n in sorted(s.sweep.lengths)}


def system_of(s: World, radius: float) -> LinearSystem:
    sizes = s.states, s.inputs, s.outputs
    return random_system(s.system, sizes, radius, (s.state_noise, s.output_noise))


def driven_at_random(system: LinearSystem, random: np.random.Generator, length: int) -> Trajectory:
    return system.run(random, system.random_inputs(random, length))


def seen_by(s: World, lags: int, most: int) -> np.ndarray:
    """Which features of a window of `most` steps belong to its last `lags`."""
    return np.hstack([np.repeat(np.arange(most) < lags, size) for size in (s.outputs, s.inputs)])


def jobs(s: Settings) -> dict[str, Job]:
    return {name: job(s, condition) for name, condition in conditions(s).items()}


def job(s: Settings, condition: Condition) -> Job:
    lags, widths = np.transpose(condition.shapes)
    seen = np.array([seen_by(s.world, each, condition.lags) for each in lags])
    used, targets = np.arange(widths.max()) < widths[:, None], condition.horizon * s.world.outputs
    masks = Predictors(seen[..., None] & used[:, None], used[..., None].repeat(targets, 2))
    steps = min(round(s.train.steps * condition.length / s.world.length), MAX_STEPS)

    @lru_cache(1)
    def data(seed: int) -> dict[str, np.ndarray]:
        system = system_of(s.world, condition.radius)
        random = np.random.default_rng(seed)
        drawn = windows(
            driven_at_random(system, random, condition.length), condition.lags, condition.horizon
        )
        return {name: getattr(drawn, name).astype(np.float32) for name in ("past", "future")}

    def init(context: Context) -> Predictors:
        def weights(mask: Any, key: PRNGKeyArray) -> Array:
            bound = np.sqrt(6 / mask.sum(1).max(1), dtype=np.float32)[:, None, None]
            drawn = jax.random.uniform(key, mask.shape, minval=-bound, maxval=bound)
            return jnp.where(mask, drawn, 0)

        return Predictors(*map(weights, masks, jax.random.split(context.key)))

    def loss(model: Predictors, context: Context) -> Array:
        past, future = context.data["past"], context.data["future"]
        rows = jax.random.randint(context.key, (s.train.batch_size,), 0, len(past))
        encoder, decoder = map(jnp.multiply, model, masks)
        errors = jnp.square(past[rows] @ encoder @ decoder - future[rows])
        return errors.sum() if condition.summed else errors.mean((1, 2)).sum()

    rate = optax.exponential_decay(
        condition.rate, max(steps // condition.decays, 1), 0.9, staircase=True
    )
    optimizer = optax.chain(optax.add_decayed_weights(s.train.weight_decay), optax.adam(rate))
    return fit(init, loss, optimizer, steps=steps, data=data)


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    random = generator_of(key)
    for name, condition in conditions(s).items():
        analyse = recovery if name in RECOVERIES else by_width if name == "widths" else by_lags
        found[name] = analyse(s, condition, trained[name], random)
    return found


# === Recovering the state: a linear map from the hidden layer to the Kalman estimate ===
def recovery(
    s: Settings, condition: Condition, run: Trained, random: np.random.Generator
) -> dict[str, Any]:
    (past, future) = training_windows(run)
    system = system_of(s.world, condition.radius)
    other, test = held_out_windows(s.world, condition, random, sine=True)
    fresh = fresh_windows(s.world, condition, random)
    (encoder, decoder) = jax.device_get(run.model)
    encoders = {
        "trained": encoder[0],
        "optimum": reduced_rank(past, future, s.model.width)[0],
        "untrained": np.asarray(run.untrained.encoder[0]),
        "components": principal(past).axes[:, : s.model.width],
        "latest": np.eye(past.shape[1], s.world.outputs),
    }
    found: dict[str, Any] = {}
    for name, each in encoders.items():
        correlations = canonical_correlations(fresh.past @ each, fresh.estimates)
        r2 = r2_score(test.estimates, aligned(each, other, test))
        found[name] = {"r2": r2, "missed": np.log10(1 - r2)}
        found[name]["in-sample"] = r2_score(test.estimates, aligned(each, test, test))
        found[name] |= {"correlations": correlations, "weakest": correlations[-1]}
    exact = fresh.estimates @ system.observability(condition.horizon).T
    return found | {
        "loss": np.square(fresh.past @ encoder[0] @ decoder[0] - fresh.future).sum(1).mean(),
        "filter-loss": np.square(exact - fresh.future).sum(1).mean(),
        "aligned": aligned(encoder[0], other, test)[-1000::4],
        "estimates": test.estimates[-1000::4],
    }


def aligned(encoder: Any, fitted: Windows, scored: Windows) -> Float[np.ndarray, "count states"]:
    """The hidden layer on `scored`, through the linear map that best fits `fitted`."""
    encoder = np.asarray(encoder, float)
    change_of_basis = np.linalg.lstsq(fitted.past @ encoder, fitted.estimates)[0]
    return np.asarray(scored.past @ encoder @ change_of_basis)


def held_out_windows(
    s: World, condition: Condition, random: np.random.Generator, *, sine: bool
) -> list[Windows]:
    """Two trajectories under the authors' test input: one to align on, and one to score."""
    time = np.arange(s.test_length)
    system = system_of(s, condition.radius)
    drive = 2 * (time + 1) / s.test_length * (np.sin(2 * np.pi * time / 40) if sine else 1)
    inputs = drive[:, None].repeat(s.inputs, 1)
    return [
        windows(system.run(random, inputs), condition.lags, condition.horizon) for _ in range(2)
    ]


def fresh_windows(s: World, condition: Condition, random: np.random.Generator) -> Windows:
    path = driven_at_random(system_of(s, condition.radius), random, s.length)
    return windows(path, condition.lags, condition.horizon)


def training_windows(run: Trained) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(run.data["past"], float), np.asarray(run.data["future"], float)


# === The sweeps over the hidden width, and over the length of the trajectory ===
def by_width(
    s: Settings, condition: Condition, run: Trained, random: np.random.Generator
) -> dict[str, Any]:
    """Mean squared errors. The held-out ones are over that of the Kalman predictor."""
    (past, future) = training_windows(run)
    fresh = fresh_windows(s.world, condition, random)
    exact = (
        fresh.estimates @ system_of(s.world, condition.radius).observability(condition.horizon).T
    )
    floor = np.square(exact - fresh.future).mean()
    found: dict[str, Any] = {"floor": floor}
    for (_, width), *factors in zip(condition.shapes, *jax.device_get(run.model), strict=True):
        models = {"trained": factors, "optimum": reduced_rank(past, future, width)}
        for name, (first, second) in models.items():
            held_out = np.square(fresh.past @ first @ second - fresh.future).mean() / floor
            training = np.square(past @ first @ second - future).mean()
            found[f"{width}/{name}"] = {"held-out": held_out, "training": training}
    return found


def by_lags(
    s: Settings, condition: Condition, run: Trained, random: np.random.Generator
) -> dict[str, Any]:
    """The mean distance to the Kalman estimate, for each number of past steps."""
    (past, future), found = training_windows(run), {}
    other, test = held_out_windows(s.world, condition, random, sine=False)
    for (lags, width), encoder in zip(condition.shapes, run.model.encoder, strict=True):
        optimum, _ = reduced_rank(past * seen_by(s.world, lags, condition.lags), future, width)
        for name, each in {"trained": encoder, "optimum": optimum}.items():
            misses = aligned(each, other, test) - test.estimates
            found[f"{lags}/{name}"] = np.linalg.norm(misses, axis=1).mean()
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """One trajectory of `count` steps."""
    return driven_at_random(system_of(s.world, s.world.radius), generator_of(key), count)._asdict()
