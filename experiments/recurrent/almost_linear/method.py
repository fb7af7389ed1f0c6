"""Train almost-linear RNNs on a chaotic trajectory, and compare their free runs with the truth."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from toys.analysis.geometry.dynamics import lyapunov, spectral_distance, state_space_divergence
from toys.models.minimal.almost_linear import AlmostLinearRNN
from toys.training.job import Context, Job, Trained, fit
from toys.worlds.recurrent.attractors import SYSTEMS, Points, trajectory

from .spec import Settings, fewest, relu_counts

TRANSIENT = 1000  # steps of a free run that are not scored
SHOWN = 4000  # points of a run that are kept for the figures
VISITED = 0.01  # the fraction of a run from which a region counts
SHORT = 10_000  # points of a run in the authors' tutorial
CHECKPOINTS = 40
PARTS = ("train", "validation", "test", "second")


# === The data, standardised by the training trajectory ===
def observed(s: Settings, seed: int, part: str) -> Points:
    def drawn(part: str) -> Points:
        count = s.world.points if part == "train" else s.world.test_points
        return trajectory(s.world.system, len(PARTS) * seed + PARTS.index(part), count)

    return np.asarray((drawn(part) - drawn("train").mean(0)) / drawn("train").std(0), np.float32)


# === Training by sparse teacher forcing ===
def jobs(s: Settings) -> dict[str, Job]:
    t = s.train

    def data(rectified: int, seed: int) -> dict[str, np.ndarray]:
        points = observed(s, seed, "train")
        noise = np.random.default_rng(seed).standard_normal(points.shape, np.float32)
        return {"points": points + s.world.noise * noise, "rectified": np.asarray(rectified, "i")}

    def init(context: Context) -> AlmostLinearRNN:
        return AlmostLinearRNN(3, s.model.units, context.data["rectified"], key=context.key)

    def loss(network: AlmostLinearRNN, context: Context) -> Array:
        starts = jax.random.randint(context.key, (t.batch_size,), 0, s.world.points - t.window)
        cut = partial(jax.lax.dynamic_slice_in_dim, context.data["points"], slice_size=t.window + 1)
        windows = jax.vmap(cut)(starts)
        return jnp.square(network(windows[:, :-1], t.forcing) - windows[:, 1:]).mean()

    rate = optax.exponential_decay(t.learning_rate, max(t.steps, 1), t.final_rate / t.learning_rate)
    clip = optax.clip_by_global_norm(t.clip_norm) if t.clip_norm else optax.identity()
    snapshots = {t.steps * index // CHECKPOINTS for index in range(1, CHECKPOINTS)} - {0}
    return {
        f"relu-{count}": fit(
            init,
            loss,
            optax.chain(clip, optax.radam(rate)),
            steps=t.steps,
            data=partial(data, count),
            snapshots=tuple(sorted(snapshots)),
        )
        for count in sorted(relu_counts(s), key=lambda count: count != 2)
    }


# === Figure 5: free runs against the truth, and their linear regions ===
@partial(jax.jit, static_argnums=2)
def free_run(network: AlmostLinearRNN, start: Array, steps: int) -> Float[Array, "steps units"]:
    """The transient, and then so many steps."""
    return network.run(start, TRANSIENT + steps)


def distances(truth: Points, points: Points) -> dict[str, Any]:
    return {
        "geometry": state_space_divergence(truth, points),
        "spectrum": spectral_distance(truth, points),
    }


def regions(states: np.ndarray, rectified: int) -> Int[np.ndarray, " time"]:
    """A region is the signs of the ReLU units. They are numbered by their mean first coordinate."""
    codes = (states[:, states.shape[1] - rectified :] > 0) @ 2 ** np.arange(rectified)
    _, index, counts = np.unique(codes, return_inverse=True, return_counts=True)
    order = np.argsort(np.bincount(index, np.nan_to_num(states[:, 0])) / counts)
    return np.argsort(order)[index]


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    seed = trained["relu-0"].seed
    validation, test, second = (observed(s, seed, part) for part in PARTS[1:])

    def run_from(truth: Points, network: AlmostLinearRNN) -> np.ndarray:
        return np.asarray(free_run(network, truth[0], len(truth)))[TRANSIENT:]

    found: dict[str, Any] = {"truth": distances(test, second) | {"shown": test[:SHOWN]}}
    for count in relu_counts(s):
        run = trained[f"relu-{count}"]
        kept = {**run.snapshots, s.train.steps: run.model}
        tried = [state_space_divergence(validation, run_from(validation, n)) for n in kept.values()]
        step = [*kept][int(np.argmin(tried))]
        whole = np.asarray(free_run(kept[step], test[0], len(test)))
        shown, states = whole[:SHOWN], whole[TRANSIENT:]
        own = distances(test, states) | {"step": step}
        own["regions"] = np.sum(np.bincount(regions(states, count)) > VISITED * len(states))
        own["last"] = distances(test, run_from(test, run.model))
        own["short"] = distances(test[:SHORT], states[:SHORT])
        per_step = exponent(kept[step], test[0], len(test))
        own["lyapunov"] = per_step / SYSTEMS[s.world.system].interval
        own |= {"shown": shown[:, :3], "shown-regions": regions(shown, count)}
        found[f"relu-{count}"] = own
    return found | {"fewest-regions": found[f"relu-{fewest(s)}"]["regions"] == fewest(s) + 1}


@partial(jax.jit, static_argnums=2)
def exponent(network: AlmostLinearRNN, start: Array, steps: int) -> Array:
    return lyapunov(network.step, network.run(start, TRANSIENT)[-1], steps)


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    points, size = observed(s, trained["relu-0"].seed, "test"), s.train.window
    starts = np.asarray(jax.random.randint(key, (count, 1), 0, max(len(points) - size, 1)))
    return {"windows": points[starts + np.arange(min(size, len(points)))]}
