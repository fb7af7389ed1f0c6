"""Train four kinds of sparse autoencoder on a tree of features, and compare them with the truth."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray
from scipy.optimize import linear_sum_assignment

from toys.analysis.dictionaries import targeted_sparsity as sparse
from toys.analysis.geometry.spectra import unit
from toys.training.job import Context, Job, Trained
from toys.worlds.features.sparse_features import MEAN_ACTIVE, PARENTS, FeatureTree, feature_tree

from .spec import METHODS, Case, Settings, cases

TEST_SIZE = 5000


# === Section 4.1 and Appendix B.1: the four methods, held to the same sparsity ===
def jobs(s: Settings) -> dict[str, Job]:
    steps, latents = s.train.steps, s.model.width

    def rate(step: Array) -> Array:
        times = np.array([0, 1 / 150, 0.8, 1]) * max(steps, 1)
        return s.train.learning_rate * jnp.interp(step + 1, times, np.array([0, 1, 1, 0.1]))

    def pursuer(x: Array, key: PRNGKeyArray) -> sparse.MatchingPursuit:
        limits: dict[str, Any] = {"rounds": s.model.rounds, "tolerance": s.model.tolerance}
        return sparse.MatchingPursuit(x.shape[1], latents, **limits, key=key)

    def untied(x: Array, key: PRNGKeyArray) -> sparse.FreeNormAutoencoder:
        return sparse.FreeNormAutoencoder(x, latents, key=key)

    def inputs(context: Context) -> Array:
        return FeatureTree.sample(context.data, context.key, s.train.batch_size)[0]

    # The paper's schedules, as fractions of its 15,000 steps.
    ramp, gain = steps // 5, 4.5 / max(steps, 50)
    l1 = partial(sparse.steered_l1, latents, penalty=s.model.penalty, ramp=ramp, gain=gain)
    methods: dict[str, tuple[Any, sparse.Objective]] = {
        "pursuit": (pursuer, sparse.reconstruction()),
        "matryoshka": (untied, l1(active=MEAN_ACTIVE, prefixes=s.model.prefixes)),
        "relu": (untied, l1(active=MEAN_ACTIVE)),
        "top-k": (untied, sparse.batch_top_k(active=MEAN_ACTIVE, at_first=3, steps=steps // 15)),
    }
    optimizer = optax.chain(optax.clip_by_global_norm(1), optax.adam(rate, 0.5, 0.9375))

    def job(case: Case, method: str) -> Job:
        def world(seed: int) -> FeatureTree:
            return feature_tree(np.random.default_rng(seed), *case)

        return sparse.targeted_job(*methods[method], inputs, optimizer, steps=steps, data=world)

    return {f"{name}-{m}": job(case, m) for name, case in cases(s.world).items() for m in METHODS}


# === Table 1: absorption, and the errors in the cosines within and between levels ===
def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, run in trained.items():
        x, features = map(np.asarray, run.data.sample(key, TEST_SIZE))
        code = np.asarray(jax.jit(type(run.model).encode)(run.model, x))
        atoms = np.asarray(run.model.atoms[...], float)[matched(code, features)]
        found[name] = against_truth(unit(atoms), run.data.directions)
        found[f"{name}/active"] = (code > 0).sum(1).mean()
        if isinstance(run.model, sparse.MatchingPursuit):
            found[f"{name}/cut-short"] = jax.jit(type(run.model).pursue)(run.model, x)[1].mean()
    return found


def matched(code: Float[np.ndarray, "count latents"], features: np.ndarray) -> np.ndarray:
    """A latent of its own for each feature, by how their activations go together."""
    ours, true = (each / np.maximum(each.max(0), 1e-10) for each in (code, features))
    return np.asarray(linear_sum_assignment(true.T @ ours, maximize=True)[1])


def against_truth(atoms: np.ndarray, true: Float[np.ndarray, "features width"]) -> dict[str, Any]:
    across, among, (children,) = atoms @ true.T, atoms @ atoms.T, np.nonzero(PARENTS >= 0)
    siblings = (PARENTS[:, None] == PARENTS) & ~np.eye(len(PARENTS), dtype=bool)
    errors = np.square(among - true @ true.T)
    return {
        "across": across.astype(np.float16),
        "among": among.astype(np.float16),
        "absorption": across[children, PARENTS[children]].mean(),
        "recovery": across.diagonal().mean(),
        "flat": errors[siblings].mean(),
        "flat-children": errors[children][siblings[children]].mean(),
        "levels": np.square(among[children][:, PARENTS < 0]).mean(),
    }


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    world = trained["equal-pursuit"].data
    inputs, features = world.sample(key, count)
    return {"inputs": inputs, "features": features, "directions": world.directions}
