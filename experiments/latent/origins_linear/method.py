"""Train lookup tables for each row of the paper's tables, and compare their steering vectors."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import ArrayLike

from toys.analysis.geometry.steering_vectors import steering
from toys.models.minimal.lookup_tables import LookupTables
from toys.runs.metrics import path
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy
from toys.worlds.latent.concepts import ConceptWorld, random_world
from toys.worlds.randomness import generator_of

from .spec import COSINES, Row, Settings, tables

Distribution = Callable[[Settings, int, int], ArrayLike]  # of so many concepts, for a seed


# === Section 5.1: the latent conditional model, and its training ===
def jobs(s: Settings, *, distribution: Distribution | None = None) -> dict[str, Job]:
    """A user's `distribution` of the concepts takes the place of the random Bayesian network."""
    return {row.name: job(s, row, distribution) for table in tables(s).values() for row in table}


def job(s: Settings, row: Row, distribution: Distribution | None = None) -> Job:
    def world(seed: int) -> ConceptWorld:
        return random_world(
            seed,
            **s.world.model_dump() | {"concepts": row.concepts},
            mask_pool=row.mask_pool,
            token_share=row.token_share,
            joint=distribution(s, row.concepts, seed) if distribution else None,
        )

    def init(context: Context) -> LookupTables:
        sizes = 3**row.concepts, 2**row.concepts, row.width
        return LookupTables(*sizes, scale=s.model.init_scale, key=context.key)

    def loss(model: LookupTables, context: Context) -> Array:
        contexts, tokens = context.data.sample(context.key, s.train.batch_size)
        return cross_entropy(model(contexts), tokens)

    def sgd(model: LookupTables, context: Context) -> tuple[LookupTables, dict[str, Array]]:
        contexts, tokens = context.data.sample(context.key, s.train.batch_size)
        objective = partial(cross_entropy, labels=tokens, smoothing=row.smoothing)
        model, value = model.descend(contexts, objective, row.rate)
        return model, {"loss": value}

    def record(model: LookupTables, context: Context) -> Any:
        everything = jnp.ones(3**row.concepts, bool), jnp.ones(2**row.concepts, bool)
        return cosines(model.embedding[...], model.unembedding[...], *everything)

    if row.adam:
        return fit(init, loss, optax.adam(row.rate), steps=row.steps, data=world)
    followed = row in (tables(s)["sgd"][-1], *tables(s)["smoothed"])
    return Job(
        init=init, step=sgd, steps=row.steps, data=world, record=record if followed else None
    )


# === Tables 1 to 4, and Figures 5 and 6: cosines between steering vectors ===
@jax.jit
def cosines(
    embedding: Array, unembedding: Array, contexts: Array, tokens: Array
) -> dict[str, Array]:
    """The paper's three mean cosines, over the contexts and tokens that can occur."""
    of_contexts, of_tokens = steering(embedding, contexts, 3), steering(unembedding, tokens, 2)
    matrix = of_tokens.cosines()
    return {
        "unembedding": jnp.nanmean(of_tokens.within()),
        "embedding": jnp.nanmean(of_contexts.within()),
        "shared": jnp.nanmean(of_tokens.between(of_contexts).diagonal()),
        "crosstalk": jnp.nanmean(jnp.abs(matrix), where=~np.eye(len(matrix), dtype=bool)),
        "matrix": matrix,
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for table, rows in tables(s).items():
        found |= {row.name: examine(trained[row.name], key) for row in rows}
        for version in ("", "untrained", "shuffled") if rows else ():
            values = [found[row.name][version][name] for row in rows for name in COSINES]
            found[path(table, version, "mean")] = np.mean(values)
    return found


def examine(run: Trained, key: PRNGKeyArray) -> dict[str, Any]:
    """The cosines of one model, and of its controls: untrained, and with its rows shuffled."""
    world: ConceptWorld = run.data
    f, g = vectors(run.model)
    shuffle = generator_of(key).permutation
    versions = {
        "": (f, g),
        "untrained": vectors(run.untrained),
        "shuffled": (shuffle(f), shuffle(g)),
    }
    possible = world.possible_contexts(), world.token_probabilities > 0
    found: dict[str, Any] = {"floor": world.loss_floor()}
    loss = world.expected_loss(lambda ids: f[ids].astype(float) @ g.T)
    found["excess_loss"] = loss - found["floor"]
    found |= {version: cosines(*pair, *possible) for version, pair in versions.items()}
    if "shared" in run.history:
        curves = {"loss": [np.nan], **run.history}  # with no steps there is no training loss
        found["curve"] = {name: curves[name] for name in ("step", "loss", *COSINES)}
    return found


def vectors(model: LookupTables) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(model.embedding[...]), np.asarray(model.unembedding[...])


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """Examples from the world of the first job."""
    contexts, tokens = next(iter(trained.values())).data.sample(key, count)
    return {"contexts": contexts, "tokens": tokens}
